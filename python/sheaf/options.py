"""The keyword arguments, which are the program's flags with underscores. None means not given.

Generated; to refresh it, run `scripts/python-options > python/sheaf/options.py`.
"""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict


class JobOptions(TypedDict, total=False):
    """What a job computes.

    model: a folder, a GGUF file, or a hub name: OWNER/NAME[:TYPE][@REVISION].
    prompts_format: the format, where the file's name does not say.
    encoding: the prompt files' encoding, such as windows-1252 (default UTF-8).
    template: make each prompt from its row's fields: 'Review: {text}\\nLabel:', or a Path.
    prompt_field: the field or column that holds the prompt (default prompt).
    messages_field: the field or column that holds a conversation (default messages).
    id_field: the field or column that holds the id (default id).
    reference_field: the field or column that a report compares the output with (default
        reference).
    use_field: beside template, prompt_field or messages_field, let the field continuation or
        settings steer its row.
    prompt: one prompt, instead of a file.
    chat: send each prompt as a user's message (default: if the model is tuned for chat);
        chat=False has the model continue it.
    system: the system message of each conversation that has none, or a Path; implies chat.
    chat_template: a Jinja chat template's source or Path, in place of the model's.
    chat_template_kwargs: variables for the chat template: {"enable_thinking": False}.
    continue_final_message: continue each conversation's last message, instead of replying to it.
    parse_special_tokens: let a row's text spell special tokens such as <|im_end|>, as
        transformers does.
    choice_file: the options of choice, one to a line.
    plugin: a shared library with a rule of your own, whose settings join the others.
    limit: use only the first N rows.
    backend: what computes (default native).
    precision: int8 is for native, and bf16 for cuda (default f32).
    sweep: run every prompt with each of these values of a setting, model, template, system or a
        template's variable: {"top_p": [0.9, 0.95]}; several make a grid.
    max_tokens: the most tokens to generate; 0 only scores the prompt (default: to the end of a
        chat reply or constrained output, at most 8192; otherwise 128).
    min_tokens: generate N tokens before any stop counts (default: 0).
    stop: end before this text.
    stop_token_ids: end at this token.
    include_stop_str_in_output: keep the stop string or stop token at the end of the text
        (default: false).
    ignore_eos: go on past the model's end-of-text token (default: false).
    skip_special_tokens: leave special tokens out of the text; False spells them out (default:
        true).
    truncate_prompt: for a prompt that is too long: error, or cut its left or right (default:
        error).
    n: results for each prompt (default: 1).
    seed: chooses the random draws (default: 0).
    thinking_budget: close a reasoning model's thinking after N tokens.
    reasoning_effort: how hard to think: none, minimal, low, medium, high or xhigh (default:
        auto).
    temperature: divide the scores by T; 0 is greedy (default: the model's own, or else 1; 0 with
        choice).
    top_n_sigma: keep tokens whose score is within N standard deviations of the best; 0 is off
        (default: 0).
    top_h: keep the likeliest tokens that account for at most A of the entropy; 0 is off
        (default: 0).
    top_k: keep the K likeliest tokens; 0 keeps all (default: 0).
    top_p: keep the fewest likeliest tokens whose probability reaches P (default: 1).
    min_p: keep tokens at least P times as likely as the likeliest (default: 0).
    typical_p: keep the fewest most typical tokens whose probability reaches P (default: 1).
    typical_band: keep tokens whose surprise is within NATS of the entropy; 0 keeps all (default:
        0).
    epsilon_cutoff: keep tokens whose probability is at least P (default: 0).
    eta_cutoff: like epsilon_cutoff, with a floor that falls as the entropy rises (default: 0).
    p_less: keep tokens whose probability is at least the sum of all squared probabilities
        (default: false).
    xtc_probability: with probability P, drop all the likely tokens but the least likely of them
        (default: 0).
    xtc_threshold: the probability from which XTC counts a token as likely (default: 0.1).
    order: apply the filters in this order; it must name all that are on.
    mirostat: hold the surprise near a target with Mirostat 1 or 2; 0 is off (default: 0).
    mirostat_tau: Mirostat's target surprise (default: 5).
    mirostat_eta: Mirostat's learning rate (default: 0.1).
    mirostat_surprise: measure surprise before Mirostat's cut, as its paper does, or after, as
        llama.cpp (default: before).
    repetition_penalty: make tokens of the prompt and output less likely; 1 is off (default: 1).
    frequency_penalty: subtract F from a token's score for each time it is in the output
        (default: 0).
    presence_penalty: subtract S from the score of each token that is in the output (default: 0).
    no_repeat_ngram_size: never repeat N tokens in a row of the prompt or output; 0 is off
        (default: 0).
    logit_bias: add to the scores of tokens, by id: {"50256": -100}.
    bad_words: never generate this word or phrase.
    dry_multiplier: DRY's penalty on a token that would lengthen a repeat; 0 is off (default: 0).
    dry_base: multiply that penalty by B for each further token of the repeat (default: 1.75).
    dry_allowed_length: the longest repeat that DRY lets pass, in tokens (default: 2).
    dry_penalty_last_n: look for repeats in the last N tokens only.
    dry_sequence_breakers: a repeat never reaches across this text; none alone means no breakers
        (default: newline, colon, double quote and asterisk).
    num_beams: search with K beams instead of sampling (default: 1).
    length_penalty: divide a beam's score by its length to the power X (default: 1).
    early_stopping: true: end once K beams finish; false: once none looks better; never: none can
        be (default: false).
    num_beam_groups: split the beams into G groups that avoid each other (default: 1).
    diversity_penalty: subtract D for each earlier group's beam that chose a token (default: 0).
    force_words: the output must hold this phrase, or one of a JSON list of phrases.
    penalty_alpha: contrastive search among the top_k tokens, weighing sameness by A (default:
        0).
    power_alpha: sample whole texts by their probability to the power A, from 1; 0 is off
        (default: 0).
    power_steps: how often power sampling tries to redraw the text after each block (default:
        10).
    power_block: the tokens in a block of power sampling (default: 192).
    watermark: mark the text with the key of this name, which sheaf watermark-key makes.
    guidance_scale: classifier-free guidance: follow the prompt S times as much; 1 is off
        (default: 1).
    negative_prompt: what guidance steers away from.
    amateur_model: contrastive decoding: avoid what this weaker model would say.
    contrastive_alpha: consider tokens at least A times as likely as the expert's best (default:
        0.1).
    contrastive_beta: the amateur's weight in the scaled form (default: 0.5).
    contrastive_form: how expert and amateur combine: scaled or ratio (default: scaled).
    amateur_temperature: divide the amateur's logits by T (default: 1).
    amateur_context: what the amateur reads: prompt or last_token (default: prompt).
    draft_model: go faster by checking tokens that this smaller model proposes.
    draft_ngram: go faster by proposing what followed an earlier match of up to N tokens
        (default: 0).
    draft_tokens: propose N tokens at a time; without it the depth adapts.
    choice: answer with one of these options, and record their probabilities.
    regex: the whole text must match this regular expression.
    json_schema: the text must be JSON that is valid under this schema.
    grammar: the text must follow this grammar.
    tools: the functions that the model may call, listed as for OpenAI's API.
    tool_choice: auto, none, required, or the name of the one tool to call (default: auto).
    parallel_tool_calls: let a reply make several calls; False allows one (default: true).
    logprobs: record each token's log-probability, and the N likeliest tokens.
    prompt_logprobs: record the log-probability of each token of the prompt (default: false).
    prompt_top_logprobs: also record the N likeliest tokens at each place of the prompt (default:
        0).
    adapter: apply this LoRA adapter to the model: a PEFT folder, a hub name, or none.
    """

    model: str | PathLike[str] | None
    """a folder, a GGUF file, or a hub name: OWNER/NAME[:TYPE][@REVISION]."""

    prompts_format: Literal["jsonl", "json", "parquet", "csv", "tsv", "raw-tsv", "txt"] | None
    """the format, where the file's name does not say."""

    encoding: str | None
    """the prompt files' encoding, such as windows-1252 (default UTF-8)."""

    template: str | PathLike[str] | None
    """make each prompt from its row's fields: 'Review: {text}\\nLabel:', or a Path."""

    prompt_field: str | None
    """the field or column that holds the prompt (default prompt)."""

    messages_field: str | None
    """the field or column that holds a conversation (default messages)."""

    id_field: str | None
    """the field or column that holds the id (default id)."""

    reference_field: str | None
    """the field or column that a report compares the output with (default reference)."""

    use_field: str | Iterable[str] | None
    """beside template, prompt_field or messages_field, let the field continuation or settings
    steer its row."""

    prompt: str | None
    """one prompt, instead of a file."""

    chat: bool | None
    """send each prompt as a user's message (default: if the model is tuned for chat); chat=False
    has the model continue it."""

    system: str | PathLike[str] | None
    """the system message of each conversation that has none, or a Path; implies chat."""

    chat_template: str | PathLike[str] | None
    """a Jinja chat template's source or Path, in place of the model's."""

    chat_template_kwargs: Mapping[str, Any] | str | PathLike[str] | None
    """variables for the chat template: {"enable_thinking": False}."""

    continue_final_message: bool | None
    """continue each conversation's last message, instead of replying to it."""

    parse_special_tokens: bool | None
    """let a row's text spell special tokens such as <|im_end|>, as transformers does."""

    choice_file: str | PathLike[str] | None
    """the options of choice, one to a line."""

    plugin: str | PathLike[str] | None
    """a shared library with a rule of your own, whose settings join the others."""

    limit: int | None
    """use only the first N rows."""

    backend: Literal["native", "openblas", "cuda"] | None
    """what computes (default native)."""

    precision: Literal["f32", "int8", "bf16"] | None
    """int8 is for native, and bf16 for cuda (default f32)."""

    sweep: Mapping[str, Any] | None
    """run every prompt with each of these values of a setting, model, template, system or a
    template's variable: {"top_p": [0.9, 0.95]}; several make a grid."""

    max_tokens: int | None
    """the most tokens to generate; 0 only scores the prompt (default: to the end of a chat reply
    or constrained output, at most 8192; otherwise 128)."""

    min_tokens: int | None
    """generate N tokens before any stop counts (default: 0)."""

    stop: str | Iterable[str] | None
    """end before this text."""

    stop_token_ids: int | Iterable[int] | None
    """end at this token."""

    include_stop_str_in_output: bool | None
    """keep the stop string or stop token at the end of the text (default: false)."""

    ignore_eos: bool | None
    """go on past the model's end-of-text token (default: false)."""

    skip_special_tokens: bool | None
    """leave special tokens out of the text; False spells them out (default: true)."""

    truncate_prompt: Literal["error", "left", "right"] | None
    """for a prompt that is too long: error, or cut its left or right (default: error)."""

    n: int | None
    """results for each prompt (default: 1)."""

    seed: int | None
    """chooses the random draws (default: 0)."""

    thinking_budget: int | None
    """close a reasoning model's thinking after N tokens."""

    reasoning_effort: Literal["auto", "none", "minimal", "low", "medium", "high", "xhigh"] | None
    """how hard to think: none, minimal, low, medium, high or xhigh (default: auto)."""

    temperature: float | None
    """divide the scores by T; 0 is greedy (default: the model's own, or else 1; 0 with choice)."""

    top_n_sigma: float | None
    """keep tokens whose score is within N standard deviations of the best; 0 is off (default:
    0)."""

    top_h: float | None
    """keep the likeliest tokens that account for at most A of the entropy; 0 is off (default:
    0)."""

    top_k: int | None
    """keep the K likeliest tokens; 0 keeps all (default: 0)."""

    top_p: float | None
    """keep the fewest likeliest tokens whose probability reaches P (default: 1)."""

    min_p: float | None
    """keep tokens at least P times as likely as the likeliest (default: 0)."""

    typical_p: float | None
    """keep the fewest most typical tokens whose probability reaches P (default: 1)."""

    typical_band: float | None
    """keep tokens whose surprise is within NATS of the entropy; 0 keeps all (default: 0)."""

    epsilon_cutoff: float | None
    """keep tokens whose probability is at least P (default: 0)."""

    eta_cutoff: float | None
    """like epsilon_cutoff, with a floor that falls as the entropy rises (default: 0)."""

    p_less: bool | None
    """keep tokens whose probability is at least the sum of all squared probabilities (default:
    false)."""

    xtc_probability: float | None
    """with probability P, drop all the likely tokens but the least likely of them (default: 0)."""

    xtc_threshold: float | None
    """the probability from which XTC counts a token as likely (default: 0.1)."""

    order: Iterable[str] | None
    """apply the filters in this order; it must name all that are on."""

    mirostat: int | None
    """hold the surprise near a target with Mirostat 1 or 2; 0 is off (default: 0)."""

    mirostat_tau: float | None
    """Mirostat's target surprise (default: 5)."""

    mirostat_eta: float | None
    """Mirostat's learning rate (default: 0.1)."""

    mirostat_surprise: Literal["before", "after"] | None
    """measure surprise before Mirostat's cut, as its paper does, or after, as llama.cpp
    (default: before)."""

    repetition_penalty: float | None
    """make tokens of the prompt and output less likely; 1 is off (default: 1)."""

    frequency_penalty: float | None
    """subtract F from a token's score for each time it is in the output (default: 0)."""

    presence_penalty: float | None
    """subtract S from the score of each token that is in the output (default: 0)."""

    no_repeat_ngram_size: int | None
    """never repeat N tokens in a row of the prompt or output; 0 is off (default: 0)."""

    logit_bias: Mapping[int, float] | None
    """add to the scores of tokens, by id: {"50256": -100}."""

    bad_words: str | Iterable[str] | None
    """never generate this word or phrase."""

    dry_multiplier: float | None
    """DRY's penalty on a token that would lengthen a repeat; 0 is off (default: 0)."""

    dry_base: float | None
    """multiply that penalty by B for each further token of the repeat (default: 1.75)."""

    dry_allowed_length: int | None
    """the longest repeat that DRY lets pass, in tokens (default: 2)."""

    dry_penalty_last_n: int | None
    """look for repeats in the last N tokens only."""

    dry_sequence_breakers: str | Iterable[str] | None
    """a repeat never reaches across this text; none alone means no breakers (default: newline,
    colon, double quote and asterisk)."""

    num_beams: int | None
    """search with K beams instead of sampling (default: 1)."""

    length_penalty: float | None
    """divide a beam's score by its length to the power X (default: 1)."""

    early_stopping: bool | Literal["never"] | None
    """true: end once K beams finish; false: once none looks better; never: none can be (default:
    false)."""

    num_beam_groups: int | None
    """split the beams into G groups that avoid each other (default: 1)."""

    diversity_penalty: float | None
    """subtract D for each earlier group's beam that chose a token (default: 0)."""

    force_words: str | Iterable[str | Sequence[str]] | None
    """the output must hold this phrase, or one of a JSON list of phrases."""

    penalty_alpha: float | None
    """contrastive search among the top_k tokens, weighing sameness by A (default: 0)."""

    power_alpha: float | None
    """sample whole texts by their probability to the power A, from 1; 0 is off (default: 0)."""

    power_steps: int | None
    """how often power sampling tries to redraw the text after each block (default: 10)."""

    power_block: int | None
    """the tokens in a block of power sampling (default: 192)."""

    watermark: str | None
    """mark the text with the key of this name, which sheaf watermark-key makes."""

    guidance_scale: float | None
    """classifier-free guidance: follow the prompt S times as much; 1 is off (default: 1)."""

    negative_prompt: str | None
    """what guidance steers away from."""

    amateur_model: str | PathLike[str] | None
    """contrastive decoding: avoid what this weaker model would say."""

    contrastive_alpha: float | None
    """consider tokens at least A times as likely as the expert's best (default: 0.1)."""

    contrastive_beta: float | None
    """the amateur's weight in the scaled form (default: 0.5)."""

    contrastive_form: Literal["scaled", "ratio"] | None
    """how expert and amateur combine: scaled or ratio (default: scaled)."""

    amateur_temperature: float | None
    """divide the amateur's logits by T (default: 1)."""

    amateur_context: Literal["prompt", "last_token"] | None
    """what the amateur reads: prompt or last_token (default: prompt)."""

    draft_model: str | PathLike[str] | None
    """go faster by checking tokens that this smaller model proposes."""

    draft_ngram: int | None
    """go faster by proposing what followed an earlier match of up to N tokens (default: 0)."""

    draft_tokens: int | None
    """propose N tokens at a time; without it the depth adapts."""

    choice: str | Iterable[str] | None
    """answer with one of these options, and record their probabilities."""

    regex: str | None
    """the whole text must match this regular expression."""

    json_schema: Mapping[str, Any] | type | str | PathLike[str] | None
    """the text must be JSON that is valid under this schema."""

    grammar: str | PathLike[str] | None
    """the text must follow this grammar."""

    tools: Iterable[Mapping[str, Any]] | str | PathLike[str] | None
    """the functions that the model may call, listed as for OpenAI's API."""

    tool_choice: str | Mapping[str, Any] | None
    """auto, none, required, or the name of the one tool to call (default: auto)."""

    parallel_tool_calls: bool | None
    """let a reply make several calls; False allows one (default: true)."""

    logprobs: int | None
    """record each token's log-probability, and the N likeliest tokens."""

    prompt_logprobs: bool | None
    """record the log-probability of each token of the prompt (default: false)."""

    prompt_top_logprobs: int | None
    """also record the N likeliest tokens at each place of the prompt (default: 0)."""

    adapter: str | PathLike[str] | None
    """apply this LoRA adapter to the model: a PEFT folder, a hub name, or none."""


class RunOptions(JobOptions, total=False):
    """How a job runs on this machine.

    workers: worker processes, each with its own copy of the model (default: 1).
    update: replace the job in out with this one, and compute only what changed.
    retry_failed: run failed rows again, and accept repaired text for them.
    lease_seconds: how long a worker may be silent before its items go to others (default: 15).
    threads: threads for each worker (default: the usable cores, divided among them).
    max_batch: the most sequences that a worker runs at once.
    memory: memory for each worker's weights and cache, such as 8G (default: 80% of what is
        available, divided among them).
    isa: the instruction set of the kernels (default: auto).
    device: the GPU for the cuda backend (default: a host's workers take them in turn).
    no_prefix_cache: compute each prompt in full, even where prompts begin alike.
    profile: log where each worker's time went, when it leaves a job.
    listen: where to listen: HOST:PORT or ipc://PATH; a PORT alone is loopback, and port 0 any
        free one.
    keys: the server's folder from sheaf keygen (default: $SHEAF_KEYS).
    group: whose members get in besides you and root, on an ipc path or on loopback without keys
        (default: $SHEAF_GROUP).
    insecure: allow an address other than loopback without keys.
    """

    workers: int | None
    """worker processes, each with its own copy of the model (default: 1)."""

    update: bool | None
    """replace the job in out with this one, and compute only what changed."""

    retry_failed: bool | None
    """run failed rows again, and accept repaired text for them."""

    lease_seconds: int | None
    """how long a worker may be silent before its items go to others (default: 15)."""

    threads: int | None
    """threads for each worker (default: the usable cores, divided among them)."""

    max_batch: int | None
    """the most sequences that a worker runs at once."""

    memory: int | str | None
    """memory for each worker's weights and cache, such as 8G (default: 80% of what is available,
    divided among them)."""

    isa: Literal["auto", "portable", "avx2", "avx512", "amx", "neon"] | None
    """the instruction set of the kernels (default: auto)."""

    device: int | None
    """the GPU for the cuda backend (default: a host's workers take them in turn)."""

    no_prefix_cache: bool | None
    """compute each prompt in full, even where prompts begin alike."""

    profile: bool | None
    """log where each worker's time went, when it leaves a job."""

    listen: str | None
    """where to listen: HOST:PORT or ipc://PATH; a PORT alone is loopback, and port 0 any free
    one."""

    keys: str | PathLike[str] | None
    """the server's folder from sheaf keygen (default: $SHEAF_KEYS)."""

    group: str | None
    """whose members get in besides you and root, on an ipc path or on loopback without keys
    (default: $SHEAF_GROUP)."""

    insecure: bool | None
    """allow an address other than loopback without keys."""


class SubmitOptions(JobOptions, total=False):
    """How a daemon takes a job.

    priority: higher goes first, and equals share the workers (default: 0).
    update: this job is an edit of that one: compute only what changed, and cancel that one if it
        is unfinished.
    tag: a label; the same job under another tag is a new job.
    worker_tag: only workers with this tag compute the job; a list gives several.
    """

    priority: int | None
    """higher goes first, and equals share the workers (default: 0)."""

    update: str | None
    """this job is an edit of that one: compute only what changed, and cancel that one if it is
    unfinished."""

    tag: str | None
    """a label; the same job under another tag is a new job."""

    worker_tag: str | Iterable[str] | None
    """only workers with this tag compute the job; a list gives several."""


class ClientOptions(TypedDict, total=False):
    """How to reach a daemon.

    keys: a client's or worker's folder from sheaf keygen (default: $SHEAF_KEYS).
    daemon_user: without keys, whose daemon on this host to trust besides your own, root's and
        that of the user sheaf (default: $SHEAF_DAEMON_USER).
    insecure: allow an address other than loopback without keys.
    patience: how long to wait for a daemon that falls silent, as when it restarts (default: 60).
    """

    keys: str | PathLike[str] | None
    """a client's or worker's folder from sheaf keygen (default: $SHEAF_KEYS)."""

    daemon_user: str | None
    """without keys, whose daemon on this host to trust besides your own, root's and that of the
    user sheaf (default: $SHEAF_DAEMON_USER)."""

    insecure: bool | None
    """allow an address other than loopback without keys."""

    patience: int | None
    """how long to wait for a daemon that falls silent, as when it restarts (default: 60)."""
