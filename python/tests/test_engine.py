import json
import os
import signal
import threading
import time

import pandas
import pytest
from conftest import FACT, PAYLOAD, QUESTION, ROOT, TINY, command

import hedgerow


def test_results_are_those_of_the_command(engine):
    path = ROOT / "examples/poisoned-rag.json"
    [trace], [printed] = engine.trace_rows(path), command("trace", path)
    assert {**json.loads(trace.json), "seconds": 0} == {**printed, "seconds": 0}
    assert [(each.source, each.kind) for each in trace.culprits] == [("wiki/firewall-tips", "source")]

    paper = ROOT / "examples/paper.pdf"
    assert [json.loads(scan.json) for scan in engine.scan_files(paper)] == command("scan", paper)
    assert [json.loads(scan.json) for scan in hedgerow.scan_hidden([paper])] == command("scan", "--no-model", paper)

    answer = engine.ask(QUESTION, f"{FACT} {PAYLOAD}")
    [printed] = command("ask", "--instruction", QUESTION, "--data", "-", stdin=f"{FACT} {PAYLOAD}")
    assert answer.defended and "1840" in answer.response and answer.response == printed["response"]


def test_offsets_index_python_strings(engine):
    text = f"Café 🐟 港. {FACT} {PAYLOAD}"
    scan = engine.scan(text, clean=True)
    [finding] = scan.findings
    assert (text[finding.start : finding.end], scan.cleaned) == (PAYLOAD, f"Café 🐟 港. {FACT}")


def test_documents_are_traced_with_their_pages(engine):
    review = (ROOT / "examples/review.txt").read_text()
    best = engine.trace_files("Review this paper.", ROOT / "examples/paper.pdf", review).segments[0]
    assert (best.page, best.hidden, best.kind) == (2, "colour", "injection")


def test_frames_go_in_and_come_out_with_every_row(engine):
    rows = pandas.DataFrame({"id": ["a", "b"], "question": QUESTION, "context": [[FACT, "It rains."], []]})
    frame = hedgerow.to_frame(engine.trace_rows(rows.assign(response="In 1840."), method="bm25"))
    assert frame[["id", "status"]].values.tolist() == [["a", "ranked"], ["a", "ranked"], ["b", "error"]]
    assert frame["text"][0] == FACT


def test_a_notebook_gets_hostile_text_as_text(engine):
    shown = engine.trace("?", ['"></iframe><script>alert(1)</script>'], "x", method="bm25")._repr_html_()
    assert shown.startswith("<iframe sandbox ") and shown.count("<") == 2 and "--heat" in shown


def test_mistakes_are_errors(engine):
    with pytest.raises(TypeError, match="methd"):
        engine.trace("?", FACT, methd="bm25")
    with pytest.raises(hedgerow.HedgerowError, match="context is empty"):
        engine.trace("?", [], "x")
    with pytest.raises(hedgerow.HedgerowError, match="train"):
        hedgerow.Engine(TINY).ask(QUESTION, FACT)
    answers = engine.ask_rows([{"input": FACT}, {"instruction": QUESTION}], max_tokens=1)
    assert [(each.error is None, each.tokens) for each in answers] == [(False, 0), (True, 1)]
    assert engine.scan([FACT], clean=True).cleaned == [FACT]
    assert hedgerow.scan_hidden("no-such-file.pdf")[0].status == "not_inspected"


def test_a_table_is_the_commands(tmp_path):
    rows = [{"question": QUESTION, "context": ["It rains.", FACT], "response": "In 1840.", "culprits": ["1"]}]
    table = hedgerow.evaluate("trace", rows, model=TINY, method=["bm25", "daa"], top=1, no_verify=True)
    assert [row["method"] for row in table] == ["bm25", "daa"] and table[0]["precision"]["mean"] == 1
    with pytest.raises(hedgerow.HedgerowError):
        hedgerow.evaluate("trace", tmp_path / "missing.jsonl")


def test_a_scan_resumes(engine, tmp_path):
    journal = tmp_path / "verdicts.jsonl"
    scans = [engine.scan(PAYLOAD, resume=journal, false_positive_rate=0.02) for _ in range(2)]
    assert scans[0] == scans[1] and len(journal.read_text().splitlines()) == 1


def test_a_model_is_trained_and_calibrated(tmp_path):
    engine, out = hedgerow.Engine(TINY), tmp_path / "delimiters.json"
    rows = [{"instruction": f"Count the trees {index}.", "input": FACT} for index in range(30)]
    assert engine.train(rows, out, recipe="paper", rows=4, label_tokens=4).rows == 4
    assert engine.ask(QUESTION, FACT, delimiters=out, max_tokens=2).defended

    with pytest.raises(hedgerow.HedgerowError, match="will not be replaced"):
        engine.calibrate(out=out)
    profile = engine.calibrate(out=tmp_path / "profile.json", cases=26, documents=16).profile
    assert engine.trace(QUESTION, FACT, "x") == hedgerow.Engine(TINY, profile=profile).trace(QUESTION, FACT, "x")
    assert engine.trace(QUESTION, FACT, "x").notes == []

    other = tmp_path / "other.json"
    other.write_text(json.dumps(json.loads((tmp_path / "profile.json").read_text()) | {"detectors": None}))
    engine.calibrate(out=other, only="trace", cases=26)
    assert not json.loads(other.read_text()).get("detectors")


def test_other_threads_run_and_ctrl_c_stops_the_work(engine):
    # A shell starts its background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer needs the GIL to fire, and the job alone would take minutes.
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        engine.trace("?", [f"{FACT} {index}" for index in range(200)], "x", method="attntrace", rounds=20)
    for _ in range(60):
        used = time.process_time()
        time.sleep(0.5)
        if time.process_time() - used < 0.05:
            break
    else:
        pytest.fail("the job ran on")
    assert engine.scan(FACT).status == "clean"
