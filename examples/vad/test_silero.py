"""The program against PyTorch, on the published weights and on speech from espeak-ng.

VAD_PROGRAM names the program and VAD_WEIGHTS the safetensors file.
"""

import os
import re
import subprocess

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file
from torch.nn import functional

RATE, CHUNK, MARGIN = 16000, 512, 64
SENTENCES = ("The quick brown fox jumps over the lazy dog", "Nobody was speaking a moment ago")


def run_vad(*arguments):
    command = [os.environ["VAD_PROGRAM"], os.environ["VAD_WEIGHTS"], *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def probabilities(path, *options):
    return np.loadtxt(run_vad(path, "--probabilities", *options).stdout.splitlines())[:, 1]


def pytorch_probabilities(path):
    """The whole file at once, where the program takes a step at a time."""
    weights = load_file(os.environ["VAD_WEIGHTS"])
    audio = torch.from_numpy(soundfile.read(path, dtype="float32", always_2d=True)[0]).mean(1)
    x = functional.pad(audio, (MARGIN, -len(audio) % CHUNK)).unfold(0, MARGIN + CHUNK, CHUNK)
    x = functional.pad(x[:, None], (0, MARGIN), mode="reflect")
    x = torch.hypot(*functional.conv1d(x, weights["stft_conv.weight"], stride=128).chunk(2, dim=1))
    for name, stride in (("conv1", 1), ("conv2", 2), ("conv3", 2), ("conv4", 1)):
        x = functional.conv1d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], stride, 1)
        x = x.relu()
    lstm = torch.nn.LSTM(128, 128).requires_grad_(False)
    lstm.load_state_dict({key: weights["lstm_cell." + key[:-3]] for key in lstm.state_dict()})
    y = lstm(x.squeeze(2))[0].relu()[:, :, None]
    logits = functional.conv1d(y, weights["final_conv.weight"], weights["final_conv.bias"])
    return logits.sigmoid().flatten().numpy()


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Sentences between seconds of faint noise, and when each starts and ends."""
    path = tmp_path_factory.mktemp("espeak") / "sentence.wav"
    audio, spans = np.zeros(RATE), []
    for sentence in SENTENCES:
        subprocess.run(["espeak-ng", "-z", "-w", path, sentence], check=True)
        voice, rate = soundfile.read(path)
        voice = np.fft.irfft(np.fft.rfft(voice), len(voice) * RATE // rate) / 2
        spans.append((len(audio) / RATE, (len(audio) + len(voice)) / RATE))
        audio = np.concatenate([audio, voice, np.zeros(RATE)])
    return audio + np.random.default_rng(0).normal(0, 1e-3, len(audio)), spans


@pytest.fixture
def wav(speech, tmp_path):
    soundfile.write(tmp_path / "speech.wav", speech[0], RATE)
    return tmp_path / "speech.wav"


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("gains", [[1], [0.2, 1.2]], ids=["mono", "stereo"])
def test_probabilities_match_pytorch(speech, tmp_path, subtype, gains):
    path = tmp_path / "speech.wav"
    soundfile.write(path, np.outer(speech[0], gains), RATE, subtype)
    ours, theirs = probabilities(path), pytorch_probabilities(path)
    print(f"largest difference from PyTorch: {np.abs(ours - theirs).max():.1e}")
    assert theirs.min() < 0.1 and theirs.max() > 0.9
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_finds_the_sentences(speech, wav):
    result = run_vad(wav)
    found = re.findall(r"speech from (\S+) s to (\S+) s", result.stdout)
    np.testing.assert_allclose(np.array(found, dtype=float), speech[1], rtol=0, atol=0.2)
    assert "microseconds a step" in result.stderr


@pytest.mark.parametrize(
    ("precision", "limit"), [("float16", 0.005), ("bfloat16", 0.05), ("int8", 0.1)]
)
def test_narrow_weights_move_the_probabilities_little(wav, precision, limit):
    option = ("--precision", precision)
    movement = np.abs(probabilities(wav, *option) - probabilities(wav))
    same_segments = run_vad(wav, *option).stdout == run_vad(wav).stdout
    print(
        f"{precision} against full, over {len(movement)} steps: largest {movement.max():.1e}, "
        f"mean {movement.mean():.1e}, segments {'the same' if same_segments else 'changed'}"
    )
    assert 0 < movement.max() < limit
    assert same_segments
