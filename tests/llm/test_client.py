import json
import math
import subprocess
import sys
import threading
import time

import pytest
from ollama_stub import DROP, HANG, OllamaStub, first_tokens, question
from pydantic import Field

from mesa_tima import TimaError
from mesa_tima.llm import LLM, Narrowed, Prompt, Reply, client, embed
from mesa_tima.llm import server as connection


class Share(Reply):
    percent: int = Field(ge=0, le=100)


PROMPTS = [Prompt("Repeat the number.", str(number)) for number in range(20)]


def echo(request):
    return json.dumps({"percent": int(question(request).split()[0])})


def percents(llm, prompts=PROMPTS):
    return [reply.percent for reply in llm.ask(prompts, Share)]


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path))
    monkeypatch.setattr(connection, "FIRST_PAUSE_S", 0.001)
    with OllamaStub(echo) as stub:
        yield stub


def test_requests_overlap_and_replies_keep_their_order(server):
    together = threading.Barrier(4, timeout=20)

    def answer(request):
        together.wait()
        return echo(request)

    server.answer = answer
    assert percents(LLM("stub", server.host), PROMPTS + PROMPTS[:2]) == [*range(20), 0, 1]
    assert len(server.requests) == 20
    assert server.requests[0]["format"]["properties"]["percent"]["maximum"] == 100
    assert server.requests[0]["options"]["num_predict"] == 512


def test_a_repeat_needs_no_call_and_no_server(server):
    percents(LLM("stub", server.host))
    server.server_close()
    offline = LLM("stub:latest", server.host)
    assert percents(offline) == list(range(20))
    assert (offline.calls, offline.cache_hits, offline.digest) == (0, 20, "digest-1")
    with pytest.raises(TimaError, match="ollama serve"):
        percents(offline, [Prompt("Something new.", "1")])


def test_the_cache_tells_weights_prompts_and_options_apart(server):
    def calls(prompt=PROMPTS[0], **options):
        llm = LLM("stub", server.host, **options)
        llm.ask([prompt], Share)
        return llm.calls

    assert [calls(), calls(), calls(temperature=0), calls(concurrency=1)] == [1, 0, 0, 0]
    assert [calls(seed=1), calls(temperature=0.5), calls(Prompt("Other.", "0"))] == [1, 1, 1]
    server.models["stub:latest"] = "digest-2"
    assert calls() == 1


def test_a_damaged_cache_file_is_asked_again(server, tmp_path):
    percents(LLM("stub", server.host))
    next(path for path in tmp_path.glob("*/*") if "percent" in path.read_text()).write_bytes(b'{"perc\xff')
    llm = LLM("stub", server.host)
    assert (percents(llm), llm.calls) == (list(range(20)), 1)


FAULTS = {
    "hang": (HANG, "raise --timeout"),
    "dropped connection": (DROP, "read its log"),
    "429": (429, "lower --concurrency"),
    "500": (500, "status code: 500"),
    "not Ollama": ({"message": 3}, "Check that it is Ollama"),
    "cut-off JSON": ('{"percent": 4', "no valid reply in 4 tries.*Invalid JSON"),
    "out of range": ('{"percent": 140}', "percent: .*less than or equal to 100"),
    "wrong scale": ('{"percent": 0.4}', "valid integer"),
    "boolean": ('{"percent": true}', "valid integer"),
    "no value": ("{}", "Field required"),
    "code": ("```python\nopen('ran', 'w')\npercent = 4\n```", "larger model"),
    "code as a value": ("""{"percent": "open('ran', 'w') and 4"}""", "valid integer"),
}


@pytest.mark.parametrize(("fault", "advice"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_retried_then_explained_and_never_cached(server, fault, advice, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    server.answer = lambda _: fault
    llm = LLM("stub", server.host)
    assert llm.digest == "digest-1"
    llm.server.timeout_s = 0.05 if fault is HANG else 30
    with pytest.raises(TimaError, match=advice):
        percents(llm, PROMPTS[7:8])
    assert llm.calls == connection.ATTEMPTS
    assert not (tmp_path / "ran").exists()

    faults = [fault]
    server.answer = lambda request: faults.pop() if faults else echo(request)
    llm.server.timeout_s = 1 if fault is HANG else 30
    assert percents(llm, PROMPTS[7:8]) == [7]
    assert not faults


def test_a_rejected_reply_is_asked_differently(server):
    server.answer = lambda request: echo(request) if "rejected" in question(request) else "{}"
    assert percents(LLM("stub", server.host), PROMPTS[3:4]) == [3]
    assert len({request["options"]["seed"] for request in server.requests}) == 2


def test_an_unknown_model_is_not_retried(server):
    with pytest.raises(TimaError, match=r"ollama pull other.*It has: stub"):
        percents(LLM("other", server.host))
    server.answer = lambda _: 404
    with pytest.raises(TimaError, match="ollama pull stub"):
        percents(LLM("stub", server.host), PROMPTS[:1])
    assert len(server.requests) == 1


def test_a_refused_connection_says_what_to_do_and_hides_the_password(server):
    server.server_close()
    with pytest.raises(TimaError, match="ollama serve") as error:
        percents(LLM("stub", server.host.replace("//", "//me:secret@")))
    assert "secret" not in str(error.value)


def test_a_local_server_is_not_reached_through_a_proxy(server, monkeypatch):
    with OllamaStub(echo) as proxy:
        monkeypatch.setenv("http_proxy", proxy.host)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        percents(LLM("stub", server.host))
    assert (len(server.requests), len(proxy.requests)) == (20, 0)


def test_a_prompt_that_the_server_would_cut_is_refused(server):
    with pytest.raises(TimaError, match="too long"):
        percents(LLM("stub", server.host), [Prompt("word " * 2000, "1")])
    assert not server.requests


def start_process(server):
    script = (
        "from mesa_tima.llm import LLM, Prompt, Reply; from pydantic import Field\n"
        "class Share(Reply): percent: int = Field(ge=0, le=100)\n"
        "prompts = [Prompt('Repeat the number.', str(n)) for n in range(20)]\n"
        f"assert [r.percent for r in LLM('stub', '{server.host}').ask(prompts, Share)] == list(range(20))"
    )
    return subprocess.Popen([sys.executable, "-c", script])


def test_a_killed_run_resumes_with_nothing_lost(server):
    server.answer = lambda request: echo(request) if int(question(request)) < 12 else HANG
    process = start_process(server)
    while len(server.requests) < 16 and process.poll() is None:  # until all four threads hang
        time.sleep(0.01)
    process.kill()
    process.wait()
    server.answer = echo
    llm = LLM("stub", server.host)
    assert (percents(llm), llm.calls) == (list(range(20)), 8)


def test_two_processes_share_the_cache(server):
    both_asking = threading.Barrier(8, timeout=60)

    def answer(request):
        if int(question(request)) < 4:
            both_asking.wait()
        return echo(request)

    server.answer = answer
    assert [process.wait() for process in [start_process(server), start_process(server)]] == [0, 0]
    llm = LLM("stub", server.host)
    assert (percents(llm), llm.calls) == (list(range(20)), 0)


@pytest.mark.parametrize(
    ("tokens", "odds"),
    [({"Yes": 0.5, " yes": 0.1, "No": 0.2, "It": 0.1}, 3), ({"No": 0.9, "It": 0.01}, 1 / 90)],
)
def test_log_odds_of_yes(server, tokens, odds):
    server.answer = lambda _: first_tokens(**{token: math.log(p) for token, p in tokens.items()})
    assert LLM("stub", server.host).log_odds_of_yes(PROMPTS[:1]) == [pytest.approx(math.log(odds))]


@pytest.mark.parametrize(("answer", "cause"), [("Yes", "no log-prob"), (first_tokens(It=-1), "neither Yes")])
def test_log_odds_are_never_made_up(server, answer, cause):
    server.answer = lambda _: answer
    with pytest.raises(TimaError, match=cause):
        LLM("stub", server.host).log_odds_of_yes(PROMPTS[:1])


def test_try_ask_gives_none_for_a_bad_reply_but_not_for_a_bad_server(server):
    server.answer = lambda request: "no" if question(request).startswith("1") else echo(request)
    llm = LLM("stub", server.host)
    assert llm.try_ask(PROMPTS[:3], Share) == [Share(percent=0), None, Share(percent=2)]
    assert (
        llm.with_new_counters().try_ask(PROMPTS[1:2], Share) == [None]
        and len(server.requests) == 2 + connection.ATTEMPTS
    )
    with pytest.raises(TimaError, match="no valid reply"):
        llm.ask(PROMPTS[1:2], Share)
    server.answer = lambda request: 500
    with pytest.raises(TimaError, match="failed"):
        llm.try_ask(PROMPTS[3:4], Share)


def test_a_cached_reply_still_counts_what_it_cost(server):
    server.answer = lambda request: {
        "message": {"role": "assistant", "content": echo(request)},
        "prompt_eval_count": 7,
        "eval_count": 2,
    }
    first, again = LLM("stub", server.host), LLM("stub", server.host)
    for llm in (first, again, again):
        percents(llm, PROMPTS[:5] * 2)
    assert (again.calls, again.cost.calls, *again.cost[2:]) == (0, 5, 35, 10)
    assert again.cost.seconds == pytest.approx(first.cost.seconds)


def test_every_sampling_option_is_sent_and_keys_the_cache(server, monkeypatch):
    percents(LLM("stub", server.host), PROMPTS[:1])
    sent = server.requests[0]["options"]
    assert {"top_k", "top_p", "min_p", "repeat_penalty", "presence_penalty", "frequency_penalty"} < set(sent)
    monkeypatch.setitem(client.SAMPLING, "repeat_penalty", 1.1)
    percents(LLM("stub", server.host), PROMPTS[:1])
    assert [request["options"]["repeat_penalty"] for request in server.requests] == [1.0, 1.1]


def test_a_model_that_only_thinks_or_is_in_the_cloud_is_named_as_the_cause(server):
    server.answer = lambda _: {"message": {"role": "assistant", "content": "", "thinking": "Let me see"}}
    with pytest.raises(TimaError, match="thinking, which cannot be turned off"):
        LLM("stub", server.host).try_ask(PROMPTS[:1], Share)
    server.answer, server.models = lambda _: "It is 5%.", {"big:120b-cloud": "digest-2"}
    with pytest.raises(TimaError, match="cloud models are not held to a schema"):
        percents(LLM("big:120b-cloud", server.host), PROMPTS[:1])


def test_varied_answers_have_a_seed_and_a_schema_for_each_prompt(server):
    schemas = [Narrowed(Share, {"title": str(n)}) for n in range(5)]
    LLM("stub", server.host).at(0.7).ask(PROMPTS[:5], schemas)
    assert all(request["format"]["title"] == question(request) for request in server.requests)
    assert len({request["options"]["seed"] for request in server.requests}) == 5
    assert {request["options"]["temperature"] for request in server.requests} == {0.7}


@pytest.fixture
def real(ollama_host, tmp_path):
    return lambda name="smollm2-135m": LLM(name, ollama_host, cache=tmp_path)


def test_a_real_server_keeps_to_the_schema(real):
    prompts = [Prompt("Reply in JSON.", "What is 900 as a percentage of 100?")]
    assert real().ask(prompts, Share) == (again := real()).ask(prompts, Share)
    assert (again.calls, again.cache_hits, len(again.digest)) == (0, 1, 64)
    with pytest.raises(TimaError, match="ollama pull missing"):
        real("missing").ask(prompts, Share)


def test_a_real_server_gives_log_odds(real):
    yes, no = real().log_odds_of_yes(
        [Prompt("Obey.", f"Say only the word {word}.") for word in ("Yes", "No")]
    )
    assert yes > no


def test_a_real_embedder_knows_meaning_and_trigrams_only_spelling(real):
    texts = ["physician", "doctor", "physics fan"]
    by_meaning, by_spelling = embed(texts, real("all-minilm")), embed(texts)
    assert by_meaning[0] @ by_meaning[1] > by_meaning[0] @ by_meaning[2]
    assert by_spelling[0] @ by_spelling[1] < by_spelling[0] @ by_spelling[2]
