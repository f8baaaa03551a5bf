"""Judges a few cases with a real local model through the flow, stops the model's server, and replays the run.

Needs `ollama` or `micromamba`, and `hf` or `uv`, on PATH. With --serve it only keeps the model running.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

SUITE = Path(__file__).with_name("suite.yaml")
SCOREGATE = str(Path(sys.executable).with_name("scoregate"))
OLLAMAS_PORT = 11434
SECONDS_TO_START = 60

# Weights alone carry no chat template that Ollama reads, and SmolLM2 speaks ChatML.
MODELFILE = '''FROM {weights}
TEMPLATE """{{{{- range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread {threads}
PARAMETER num_ctx 2048
'''


def find_ollama(folder: Path) -> str:
    if found := shutil.which("ollama") or shutil.which("ollama", path=folder / "ollama/bin"):
        return found
    if not shutil.which("micromamba"):
        sys.exit("Install Ollama, or micromamba so that this script can install it.")
    install = ["micromamba", "create", "-y", "-p", str(folder / "ollama"), "-c", "conda-forge", "ollama=*=cpu*"]
    subprocess.run(install, check=True)
    return str(folder / "ollama/bin/ollama")


def download(model: str, folder: Path) -> Path:
    if not (shutil.which("hf") or shutil.which("uv")):
        sys.exit("Install huggingface_hub, or uv so that this script can run it.")
    hf = ["hf"] if shutil.which("hf") else ["uv", "tool", "run", "--from", "huggingface_hub", "hf"]
    target = folder / "weights" / model
    wanted = [word for ending in ("json", "txt", "safetensors") for word in ("--include", f"*.{ending}")]
    subprocess.run([*hf, "download", model, "--local-dir", str(target), *wanted, "--exclude", "*/*"], check=True)
    return target


def listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(model: str, folder: Path, port: int, threads: int) -> Iterator[str]:
    """Runs an Ollama of its own on loopback, and yields the model's name there."""
    if listens(port):
        sys.exit(f"Port {port} is in use.")
    ollama, weights = find_ollama(folder), download(model, folder)
    name, modelfile, log = f"{weights.name.lower()}:q8_0", folder / "Modelfile", folder / "ollama.log"
    modelfile.write_text(MODELFILE.format(weights=weights, threads=threads))
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    environment = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    with log.open("w") as out, subprocess.Popen([ollama, "serve"], env=environment, stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"Ollama did not start. See {log}.")
                time.sleep(0.2)
            print(f"Importing {model} into Ollama.", flush=True)
            create = [ollama, "create", name, "-q", "q8_0", "-f", str(modelfile)]
            if subprocess.run(create, env=environment, stdout=out, stderr=out).returncode:
                sys.exit(f"Ollama could not import the model. See {log}.")
            yield name
        finally:
            server.terminate()


def judge_and_replay(model: str, folder: Path, threads: int) -> None:
    port = free_port()
    with TemporaryDirectory() as store:
        out = Path(store, "run")
        with serving(model, folder, port, threads) as name:
            variables = ["--var", f"model={name}", "--var", f"port={port}"]
            ran = subprocess.run(
                [SCOREGATE, "run", SUITE, "--workers", "2", "--store", store, "--out", out, *variables]
            )
        if ran.returncode:
            sys.exit(f"The run ended with {ran.returncode}.")
        report = json.loads((out / "report.json").read_bytes())
        score = report["systems"]["default"]["metrics"]["model/rubric/correct"]
        if not score["cases"] or "unscored:judge_failed" in score["excluded"]:
            sys.exit(f"The judge scored {score['cases']} cases, and left out {score['excluded']}.")
        if subprocess.run([SCOREGATE, "replay", out]).returncode:
            sys.exit("The run was not reproduced.")
    print(f"{name} judged {score['cases']} of {report['cases']} cases, and the run replayed without it.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a ChatML model on Hugging Face")
    parser.add_argument("--folder", type=Path, default="~/.cache/scoregate/real-model", help="where downloads are kept")
    parser.add_argument("--threads", type=int, default=0, help="for the model; 0 lets Ollama choose")
    parser.add_argument("--serve", action="store_true", help=f"serve the model on port {OLLAMAS_PORT} until Ctrl-C")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the model's server is stopped too.
    folder = options.folder.expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if not options.serve:
        judge_and_replay(options.model, folder, options.threads)
        return
    with suppress(KeyboardInterrupt), serving(options.model, folder, OLLAMAS_PORT, options.threads) as name:
        print(f"Serving {name} at http://127.0.0.1:{OLLAMAS_PORT}/v1", flush=True)
        while listens(OLLAMAS_PORT):
            time.sleep(5)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failed:
        sys.exit(f"`{' '.join(failed.cmd)}` ended with {failed.returncode}.")
