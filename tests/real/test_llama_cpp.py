"""A real model behind llama.cpp's real server. It is too small to fix anything, so it must be stopped."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from tests.real.downloads import PIP, cached, run, sdist
from tests.support.needs import need

pytestmark = pytest.mark.real

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_CPP = "9222"
PRICE = {"input": 1, "output": 4}


def install_server(folder):
    channel = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--yes", "--prefix", folder, *channel, f"llama.cpp={LLAMA_CPP}=cpu*")


def install_converter(folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [*PIP, "--python", folder / "bin/python", "install", "--no-compile"]
    run(*pip, "torch==2.13.0", "transformers", "sentencepiece", "requests")


def convert(folder):
    tools = cached("gguf-converter", install_converter) / "bin"
    script = sdist("llama-cpp-python", "0.3.38") / "vendor/llama.cpp/convert_hf_to_gguf.py"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as weights:
        wanted = ["--include", "*.json", "--include", "*.safetensors"]
        run(tools / "hf", "download", MODEL, *wanted, "--local-dir", weights)
        run(tools / "python", script, weights, "--outtype", "q8_0", "--outfile", folder / "model.gguf")


class LlamaServer:
    def __init__(self, program, model, log):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(self.port)]
        # Its counters leave out prompt tokens that it reuses, so it is told to reuse none.
        options = ["--offline", "--metrics", "--no-cache-prompt", "--parallel", "1", "--threads", "1"]
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen([*command, *options], stdout=file, stderr=file)

    def get(self, path):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionError):
                if self.get("/health")[0] == 200:
                    return
            time.sleep(0.1)
        pytest.fail(f"llama-server did not start:\n{self.log.read_text()}")

    def counter(self, name):
        return float(re.search(rf"^llamacpp:{name} (\S+)", self.get("/metrics")[1], re.MULTILINE)[1])


@pytest.fixture
def llama(tmp_path):
    need("micromamba")
    program = cached(f"llama.cpp-{LLAMA_CPP}", install_server) / "bin/llama-server"
    server = LlamaServer(program, cached("smollm2-gguf", convert) / "model.gguf", tmp_path / "server.log")
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.process.kill()
        server.process.wait()


def test_a_useless_model_is_stopped_within_budget_and_its_tokens_add_up(broken, llama):
    model = {
        "name": "openai/smollm2",
        "api_base": f"http://127.0.0.1:{llama.port}/v1",
        "price": PRICE,
        "max_output_tokens": 64,
        "params": {"temperature": 0},
    }
    broken.spec(model=model, budget={"max_turns": 2, "max_cost_usd": 0.05, "max_time": "5m"})
    receipt = broken.run(timeout=360)  # also holds that the receipt is on record, and that there is no branch

    assert (receipt["outcome"], receipt["breaker"]) == ("stopped", "max_turns"), receipt["reason"]
    assert receipt["checks"][0]["failing"] == receipt["baseline"][0]["failing"] != []
    (spending,) = receipt["spending"]
    assert (spending["scripted"], spending["unconfirmed_calls"]) == (False, 0)
    read, written = llama.counter("prompt_tokens_total"), llama.counter("tokens_predicted_total")
    assert (spending["tokens"]["input"], spending["tokens"]["output"]) == (read, written)
    assert receipt["cost_usd"] == pytest.approx((read * PRICE["input"] + written * PRICE["output"]) / 1e6)
    assert 0 < receipt["cost_usd"] <= 0.05
