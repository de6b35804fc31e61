/* Files of a Hugging Face repository, through the cache that Python's huggingface_hub keeps.
 * A file that is cached is used without the network. Any number of processes may share the cache;
 * one `struct hub_repo` belongs to one thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "model/files/hub_name.h"
#include "model/files/hub_options.h"

/* One commit of one repository. */
struct hub_repo;

/* Finds the commit that a model's name stands for. */
struct hub_repo *hub_open(const char *name, const struct hub_options *options, struct error *error);

/* Accepts NULL. */
void hub_close(struct hub_repo *repo);

/* Call it once all files have arrived. Until then, a branch that has moved keeps its old commit in
 * the cache, so that a download that fails leaves a model that works. */
bool hub_move_branch(const struct hub_repo *repo, struct error *error);

const char *hub_commit(const struct hub_repo *repo);

/* What follows the colon in its name, or NULL. */
const char *hub_tag(const struct hub_repo *repo);

/* A new array of the paths of the commit's files. It is asked for once, and then cached. Until
 * then, while the hub is out of reach, a model has the files that are cached, if any are. */
json_t *hub_list(struct hub_repo *repo, bool required, struct error *error);

/* The folder in which fetched files appear. */
const char *hub_folder(const struct hub_repo *repo);

/* Puts a file in that folder, if the repository has one of that name; if it has none, this
 * succeeds and the folder has none either. While the hub is out of reach or refuses the
 * repository, a file that is not cached is an error if `required`, and is otherwise taken to be
 * absent, with a warning. */
bool hub_fetch(struct hub_repo *repo, const char *file, bool required, struct error *error);

/* The same for a file that few repositories have and few caches know of: it never warns. */
bool hub_probe(struct hub_repo *repo, const char *file, struct error *error);

/* For a fetched file that turned out unreadable: true if its hash was wrong, and it has been
 * fetched again. If that fails, `error` says why; for a sound file it is left as it is. */
bool hub_repair(struct hub_repo *repo, const char *file, struct error *error);
