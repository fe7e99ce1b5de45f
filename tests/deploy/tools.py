import shutil
import subprocess
from pathlib import Path

import yaml

from tests.needs import unavailable

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_yaml(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))
