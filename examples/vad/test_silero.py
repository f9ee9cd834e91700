"""The program against PyTorch and silero-vad, on the published weights and on speech from espeak-ng.

VAD_PROGRAM names the program and VAD_WEIGHTS the safetensors file.
"""

import os
import re
import subprocess

import numpy as np
import pytest
import silero_vad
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


def segments(result):
    return np.array(re.findall(r"speech from (\S+) s to (\S+) s", result.stdout), dtype=float)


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
    np.testing.assert_allclose(segments(result), speech[1], rtol=0, atol=0.2)
    assert "microseconds a step" in result.stderr and "warning" not in result.stderr


def test_matches_get_speech_timestamps_on_the_packages_own_model(wav):
    audio = torch.from_numpy(soundfile.read(wav, dtype="float32")[0])
    theirs = silero_vad.get_speech_timestamps(audio, silero_vad.load_silero_vad())
    edges = [[each["start"], each["end"]] for each in theirs]
    assert len(edges) == len(SENTENCES)
    assert np.rint(segments(run_vad(wav)) * RATE).tolist() == edges


@pytest.mark.parametrize("seed", range(8))
def test_segments_are_sileros(speech, tmp_path, seed):
    """Scraps of speech and pauses, of about the lengths at which the rules change."""
    random = np.random.default_rng(seed)
    scraps = []
    for _ in range(500):
        start = int(random.uniform(*speech[1][0]) * RATE)
        scraps.append(random.normal(0, 1e-3, random.integers(RATE // 2)))
        scraps.append(speech[0][start : start + random.integers(RATE // 2)] * random.random() ** 2)
    audio = np.concatenate(scraps[seed % 2 :])
    path = tmp_path / "scraps.wav"
    soundfile.write(path, audio, RATE)
    theirs = silero_vad.get_speech_timestamps_from_probs(
        probabilities(path).tolist(), audio_length_samples=len(audio)
    )
    assert len(theirs) > 20
    assert run_vad(path).stdout.splitlines() == [
        f"speech from {each['start'] / RATE:.3f} s to {each['end'] / RATE:.3f} s" for each in theirs
    ]


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates_give_the_same_sentences(speech, wav, tmp_path, rate):
    length = len(speech[0]) * rate // RATE
    path = tmp_path / "other.wav"
    soundfile.write(path, np.fft.irfft(np.fft.rfft(speech[0]), length) * rate / RATE, rate)
    # 8 kHz lacks the upper half of the spectrum, which may move an edge by a step.
    limit = 0 if rate > RATE else 1.01 * CHUNK / RATE
    np.testing.assert_allclose(segments(run_vad(path)), segments(run_vad(wav)), rtol=0, atol=limit)


def test_warns_of_doubtful_files(speech, wav):
    os.truncate(wav, wav.stat().st_size // 2)
    result = run_vad(wav)
    assert len(segments(result)) == 1 and re.search("warning: .*cut short", result.stderr)
    soundfile.write(wav, speech[0] * 32768, RATE, "FLOAT")
    assert re.search("warning: .*int16 scale", run_vad(wav).stderr)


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
