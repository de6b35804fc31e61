"""Adds the licences of the bundled libraries to an unpacked wheel, with a notice that lists them.

The arguments are the conda environment that the libraries came from, and the wheel's folder.
"""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

GNU_LICENCES = [
    Path("/usr/share/common-licenses", name) for name in ["GPL-2", "GPL-3", "LGPL-2.1", "LGPL-3"]
]

PREFACE = """\
Libraries in this wheel
=======================

Sheaf is under the MIT licence. It uses the libraries below, each under its own licence, whose
text is in the folder of its name beside this file. The GNU licences are in gnu/.

Those under the GNU Lesser General Public License are covered by it, and so is their use. They are
separate files in sheaf_llm.libs/, which the program loads when it starts. You may replace one with
a compatible build of your own under the same file name, and may modify and reverse engineer Sheaf
to debug it. Their code is as conda-forge or Debian built it; only their names and search paths
were changed. Each entry gives the licence as its packager states it, and says where the source is.
conda-forge's recipe and patches for an LGPL library are in its folder.
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    source: str
    files: tuple[Path, ...]


def source_of(recipe: Path) -> str:
    """The first address in a recipe whose variables have been filled in."""
    rendered = recipe / "rendered_recipe.yaml"
    text = (rendered if rendered.exists() else recipe / "meta.yaml").read_text()
    found = re.search(r"url:[\s-]+(\w+://\S+)", text)
    if not found:
        sys.exit(f"{recipe} names no source")
    return found[1]


def from_conda(prefix: Path, library: str) -> Package:
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if f"lib/{library}" not in record["files"]:
            continue

        info = Path(record["extracted_package_dir"], "info")
        files = [*info.glob("licenses/*"), *info.glob("LICENSE*")]
        # SQLite is in the public domain, and has a blessing in place of a licence.
        if not files and record["license"] != "blessing":
            sys.exit(f"{info} holds no licence")
        if "GPL" in record["license"]:
            files.append(info / "recipe")
        source = source_of(info / "recipe")
        return Package(record["name"], record["version"], record["license"], source, tuple(files))
    sys.exit(f"no package in {prefix} holds {library}")


def libcsv() -> Package:
    query = ["dpkg-query", "--show", "--showformat=${source:Version}", "libcsv3"]
    version = subprocess.check_output(query, text=True)
    source = f"apt-get source libcsv={version}, or https://github.com/rgamble/libcsv"
    notice = Path("/usr/share/doc/libcsv3/copyright")
    return Package("libcsv", version, "LGPL-2.1-or-later", source, (notice,))


def package_of(prefix: Path, bundled: Path) -> Package:
    # auditwheel puts a hash into each name.
    library = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)
    return libcsv() if library.startswith("libcsv.") else from_conda(prefix, library)


def copy_into(folder: Path, files: list[Path]) -> None:
    folder.mkdir(parents=True)
    for file in files:
        if file.is_dir():
            shutil.copytree(file, folder / file.name)
        else:
            shutil.copy(file, folder)


def main(prefix: Path, wheel: Path) -> None:
    packages = {package_of(prefix, library) for library in wheel.glob("*.libs/*")}
    folder = next(wheel.glob("*.dist-info")) / "licenses" / "bundled"
    copy_into(folder / "gnu", GNU_LICENCES)

    entries = [PREFACE]
    for package in sorted(packages, key=lambda package: package.name):
        copy_into(folder / package.name, list(package.files))
        entries.append(
            f"{package.name} {package.version}\n"
            f"    licence: {package.licence}\n"
            f"    source:  {package.source}\n"
        )
    (folder / "NOTICE").write_text("\n".join(entries))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
