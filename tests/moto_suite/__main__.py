import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

SUITES = ["tests/test_ec2", "tests/test_autoscaling"]


def download(directory):
    release = version("moto")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "moto"]
    subprocess.run([*pip, "--dest", directory, f"moto=={release}"], check=True)
    with tarfile.open(directory / f"moto-{release}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(directory, [m for m in archive if m.name.startswith(f"moto-{release}/tests/")])
    return directory / f"moto-{release}"


def main(arguments):
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(os.environ.get("MOTO_SOURCE") or download(Path(scratch)))
        # A folder with moto's tests alone: we have a `tests` package too, and its source must not load.
        root = Path(scratch, "run")
        root.mkdir()
        (root / "tests").symlink_to(source.resolve() / "tests")
        env = {name: value for name, value in os.environ.items() if not name.startswith(("MOTO_", "AWS_"))}
        env |= {"PYTHONPATH": str(Path(__file__).parent), "AWS_DEFAULT_REGION": "us-east-1"}
        env |= {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        paths = [] if any(argument.startswith("tests/") for argument in arguments) else SUITES
        options = [
            "-p",
            "installed_plugin",
            "-p",
            "no:cacheprovider",
            "-W",
            "ignore::pytest.PytestUnknownMarkWarning",
        ]
        return subprocess.run(
            [sys.executable, "-m", "pytest", *options, *paths, *arguments], cwd=root, env=env
        ).returncode


sys.exit(main(sys.argv[1:]))
