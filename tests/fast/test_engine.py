"""These tests hold the network and the search in C++ equal to the plain ones."""

from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmt.fast.cpu import engine, search
from nmt.fast.cpu.compiling import can_compile
from nmt.kernels import binding, network
from nmt.search.beam import BeamSearch
from nmt.search.constraints import Constraints
from nmt.search.lattice import FREE, Lattice
from nmt.search.memory_bias import MemoryBias
from nmt.symbols import END, SLOTS, START
from tests.support import ARCHITECTURES, backend_of, random_sentences, tiny_model

pytestmark = pytest.mark.skipif(not binding.has_avx2(), reason="the engine needs the kernels and AVX2")
UNCOMPILED = ("local", "hard", "heads", "coverage", "location")
COMPILED = [name for name in ARCHITECTURES if not any(word in name for word in UNCOMPILED)]
WIDE = {"model.hidden_size": 72}
FURTHER = {"gelu": {"model.type": "transformer", "model.activation": "gelu"}, "wide": WIDE}
FURTHER["wide-transformer"] = {"model.type": "transformer", "model.hidden_size": 176, "model.attention.heads": 11}
VOCABULARY = 16


def backend_for(settings, vocabulary=VOCABULARY, sharpness=1):
    model = tiny_model(settings, vocabulary, torch.float32)
    model.output_weight.data *= sharpness
    return backend_of(model, precision="int8")


def limits_of(sources):
    return np.array([2 * len(each) + 4 for each in sources])


def assert_same(found, expected):
    assert [[each.tokens for each in own] for own in found] == [[each.tokens for each in own] for own in expected]
    for field in ("log_prob", "score"):
        ours, theirs = ([getattr(each, field) for own in side for each in own] for side in (found, expected))
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_only_the_rarer_kinds_of_attention_are_left_to_pytorch():
    assert [name for name in ARCHITECTURES if can_compile(tiny_model(name, dtype=torch.float32))] == COMPILED


@pytest.mark.parametrize("architecture", [*COMPILED, *FURTHER])
def test_the_compiled_network_gives_the_log_probabilities_of_pytorch_in_int8(architecture):
    backend = backend_for(FURTHER.get(architecture, architecture))
    sources, targets = (random_sentences(range(1, 21), VOCABULARY) for _ in range(2))
    found = np.concatenate(backend.log_probs(sources, targets[::-1]))
    backend._engine = None
    errors = np.abs(found - np.concatenate(backend.log_probs(sources, targets[::-1])))
    # A difference in the last bit now and then rounds to another integer.
    assert np.median(errors) < 1e-4
    assert errors.mean() < 0.03


@pytest.fixture(scope="module", params=["lstm-luong-last", "transformer-relative"])
def backend(request):
    return backend_for(request.param)


@st.composite
def lattices(draw):
    tokens = st.integers(END + 1 + len(SLOTS), VOCABULARY - 1)
    settled = draw(st.lists(tokens, max_size=2))
    nodes = [{token: index + 1} for index, token in enumerate(settled)]
    short, long = draw(st.lists(tokens, min_size=2, max_size=2, unique=True))
    nodes += [
        {short: len(nodes) + 1, long: FREE},
        dict.fromkeys(draw(st.sets(tokens | st.just(END), min_size=1)), FREE),
    ]
    return draw(st.sampled_from([Lattice(), Lattice(nodes, len(settled))]))


@given(st.data())
def test_the_search_is_that_of_python_with_every_rule(backend, data):
    def draw_each(strategy):
        return data.draw(st.lists(strategy, min_size=len(sources), max_size=len(sources)))

    torch.manual_seed(data.draw(st.integers(0, 1000)))
    sources = random_sentences(data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)), VOCABULARY)
    size, blank = data.draw(st.integers(1, 4)), data.draw(st.sampled_from([(), (12, 13)]))
    beam = BeamSearch(size, data.draw(st.integers(1, size)), data.draw(st.sampled_from([0, 1, 1.5])), blank)
    typed = draw_each(lattices()) if not blank and data.draw(st.booleans()) else []
    texts, constraints, bias = draw_each(st.text(SLOTS[:3], max_size=3)), None, None
    if data.draw(st.booleans()):
        constraints = Constraints.of(texts, draw_each(st.sampled_from(["", SLOTS[:2]])), draw_each(st.booleans()))
    if data.draw(st.booleans()):
        examples = [[START, *each] for each in random_sentences([6] * len(sources), VOCABULARY)]
        tokens, sizes = np.concatenate(examples), np.array(list(map(len, examples)))
        bias = MemoryBias.of(tokens, np.linspace(0.3, 1, len(tokens)), sizes, np.arange(VOCABULARY))
    rules = limits_of(sources), constraints, bias, typed
    assert_same(backend.whole_search(beam)(sources, beam, *rules), beam.run(backend.start(sources), *rules))


def test_a_target_is_scored_only_until_it_falls_below_its_floor(backend):
    sources, targets = (random_sentences([5, 5], VOCABULARY) for _ in range(2))
    whole = backend.log_probs(sources, targets)
    cut, uncut = backend.log_probs(sources, targets, [whole[0][:2].sum() + 0.01, -1000])
    assert (cut.tolist(), uncut.tolist()) == ([*whole[0][:2], *[0] * (len(cut) - 2)], whole[1].tolist())


@pytest.fixture(scope="module")
def large():
    return backend_for(WIDE, vocabulary=3100, sharpness=4)


def shortlisted(backend, sources, **options):
    beam = replace(BeamSearch(4, 2, may_shortlist=True), **options)
    return backend.whole_search(beam)(sources, beam, limits_of(sources), None, None, ())


def test_with_a_shortlist_the_log_probabilities_are_exact(large, monkeypatch):
    monkeypatch.setattr(engine, "_LEAST_COSINE", -1.0)  # so nearly every prefix has only the list
    sources = random_sentences(range(1, 9), 3100)
    found = shortlisted(large, sources)
    assert found != shortlisted(large, sources, may_shortlist=False)
    for source, hypotheses in zip(sources, found, strict=True):
        forced = large.log_probs([source] * 2, [[*each.tokens, END] for each in hypotheses])
        assert [each.log_prob for each in hypotheses] == pytest.approx(list(map(np.sum, forced)), abs=1e-4)


def test_a_list_that_every_prefix_extends_finds_what_the_whole_vocabulary_does(large, monkeypatch):
    monkeypatch.setattr(engine, "_LEAST_COSINE", 2.0)
    monkeypatch.setattr(engine, "_LEAST_PROBABILITY", 1e-30)
    sources = random_sentences(range(1, 9), 3100)
    assert_same(shortlisted(large, sources, beam_size=2), shortlisted(large, sources, beam_size=2, may_shortlist=False))


def test_a_line_depends_neither_on_its_batch_nor_on_the_threads(large, each_thread_count):
    sources = random_sentences([*range(1, 6)] * 9, 3100)
    together = shortlisted(large, sources)
    assert [shortlisted(large, [source])[0] for source in sources] == together


def test_a_search_that_pauses_after_every_step_finds_the_same(large, monkeypatch):
    sources, calls, run = random_sentences([*range(1, 6)] * 4, 3100), [], network.run
    expected = shortlisted(large, sources)
    monkeypatch.setattr(network, "_SECONDS_PER_CALL", 0.0)
    monkeypatch.setattr(network, "run", lambda kernel, *rest: (calls.append(kernel), run(kernel, *rest)))
    assert shortlisted(large, sources) == expected
    assert calls.count("search") > 5


def test_ctrl_c_stops_the_searches_of_the_other_threads(large, monkeypatch):
    sources, calls, run, has_begun = random_sentences([5], 3100), [], network.run, Event()
    shortlisted(large, sources)

    def run_and_wait(kernel, *rest):
        calls.append(kernel)
        run(kernel, *rest)
        has_begun.set()
        assert network.cancelled.get().wait(60)

    def translate(is_interrupted):
        if is_interrupted and has_begun.wait(60):
            raise KeyboardInterrupt
        return shortlisted(large, sources)

    monkeypatch.setattr(network, "_SECONDS_PER_CALL", 0.0)
    monkeypatch.setattr(network, "run", run_and_wait)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        search.one_for_each_thread(translate, [True, False])
    assert calls == ["search", "end_search"]


@pytest.mark.parametrize("bias", [np.nan, np.inf, -np.inf, -3e38])
def test_weights_that_have_diverged_give_no_token_outside_the_vocabulary(bias):
    model = tiny_model(WIDE, 3100, torch.float32)
    model.output_bias.data.fill_(bias)
    found = shortlisted(backend_of(model, precision="int8"), random_sentences([3, 5], 3100))
    assert len(found) == 2
    assert all(0 <= token < 3100 for own in found for each in own for token in each.tokens)


@pytest.mark.parametrize("flags", [["has_vnni"], ["has_vnni", "use_avx512"]])
def test_a_cpu_with_fewer_instructions_finds_the_same(large, monkeypatch, flags):
    sources = random_sentences(range(1, 5), 3100)
    expected = shortlisted(large, sources)
    for flag in (*flags, "use_amx"):
        monkeypatch.setattr(binding.FLAGS[flag], "value", False)
    found = shortlisted(backend_for(WIDE, vocabulary=3100, sharpness=4), sources)
    assert [own[0].tokens for own in found] == [own[0].tokens for own in expected]


@pytest.mark.parametrize("sources", [[[VOCABULARY]], [[-1]], [[END], []]])
def test_tokens_outside_the_vocabulary_never_reach_cpp(backend, sources):
    with pytest.raises(ValueError, match="vocabulary"):
        backend.start(sources)
    with pytest.raises(ValueError, match="vocabulary"):
        backend.log_probs([[END]] * len(sources), sources)
