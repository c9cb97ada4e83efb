import copy
import gzip
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate import InputError, read_traces
from compcate.io.files import Upload
from compcate.traces import table
from compcate.traces.formats import files
from compcate.traces.naming import without_ids
from tests.traces.spans import S, fan_out, jaeger, otlp, upload, zipkin

FAN_OUT = {
    "web: GET /page": 20,
    "slow: call to work": 4,
    "slow: work": 60,
    "fast: call to work": 0,
    "fast: work": 0,
    "mysql: SELECT from web": 15,
}
ROOT = S("01", "", "web", "page", 0, 100, "server")


def times(traces):
    return traces.frame.groupby("component")["outcome"].sum().to_dict()


def read(spans, form=otlp, **options):
    return read_traces(upload(form(spans)), **options)


def lines(documents, end="\n"):
    return end.join(map(json.dumps, documents)) + end


def renamed(document, **names):
    text = json.dumps(document)
    for old, new in names.items():
        text = text.replace(old, new)
    return text


SPANS = fan_out()
FORMS = {
    "otlp": json.dumps(otlp(SPANS)),
    "otlp, a line for each span, children first": lines([otlp([span]) for span in SPANS[::-1]], "\r\n"),
    "otlp, indented documents in a row": "\n".join(json.dumps(otlp([span]), indent=2) for span in SPANS),
    "otlp, ids in either case": lines([otlp(SPANS[:2]), otlp([replace(s, trace="A1") for s in SPANS[2:]])]),
    "otlp, an emoji cut in half": json.dumps(otlp([replace(SPANS[0], tags={"q": "\U0001f600\ud83d"}), *SPANS[1:]])),
    "otlp, sent twice": lines([otlp(SPANS)] * 2),
    "otlp, a parent of zeros": json.dumps(otlp([replace(SPANS[0], parent="0" * 16), *SPANS[1:]])),
    "tempo": renamed(
        otlp(SPANS),
        resourceSpans="batches",
        scopeSpans="instrumentationLibrarySpans",
        **{": 3,": ': "SPAN_KIND_CLIENT",'},
    ),
    "jaeger 3": json.dumps({"result": otlp(SPANS)}),
    "jaeger": json.dumps(jaeger(SPANS), indent=4),
    "jaeger, one trace": json.dumps(jaeger(SPANS)["data"][0]),
    "zipkin": json.dumps(zipkin(SPANS)),
    "zipkin, a list of traces": json.dumps([zipkin(SPANS)]),
    "zipkin, a line for each span": lines(zipkin(SPANS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_times_on_the_critical_path(form):
    traces = read_traces(Upload("traces", FORMS[form].encode()))
    assert times(traces) == FAN_OUT
    assert traces.units.groups == tuple(name.partition(":")[0] for name in traces.units.classes)
    assert traces.units.covariates.columns.empty and len(traces.notes) == 1


def test_a_folder_is_read_whatever_its_files_encoding_and_packing(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.json").write_bytes(json.dumps(otlp(SPANS[:2])).encode("utf-16"))
    (tmp_path / "b.JSON").write_bytes(json.dumps(zipkin(SPANS[2:4])).encode("utf-8-sig"))
    (tmp_path / "deep" / "c.json.gz").write_bytes(gzip.compress(json.dumps(jaeger(SPANS[4:])).encode()))
    (tmp_path / "README.md").write_text("Not a trace.")
    (tmp_path / "cut.json").write_text('{"data": [')
    traces = read_traces(tmp_path)
    assert times(traces) == FAN_OUT
    assert "cannot be read: 1" in traces.notes[1] and "cut.json" in traces.notes[1]


def test_zipkins_client_and_server_may_share_an_id_and_a_span_may_come_in_parts():
    spans = zipkin(
        [
            ROOT,
            S("02", "01", "web", "get", 10, 90, "client"),
            S("02", "01", "api", "", 20, 80, "server"),
            S("03", "02", "api", "think", 30, 50),
        ]
    )
    spans[2]["shared"] = True
    late = {"traceId": "a1", "id": "02", "name": "find", "shared": True, "localEndpoint": {"serviceName": "api"}}
    never_ended = {"traceId": "a1", "id": "04", "parentId": "01", "name": "lost", "timestamp": spans[0]["timestamp"]}
    assert times(read_traces(upload([late, *spans, never_ended]))) == {
        "web: page": 20,
        "api: call to find": 20,
        "api: find": 40,
        "api: think": 20,
        "unknown service: lost": 0,
    }


@pytest.mark.parametrize("skew", [-5000, -15, 0, 15, 5000])
def test_a_services_clock_does_not_matter(skew):
    moved = [S("03", "02", "api", "find", 20, 80, "server"), S("04", "03", "api", "think", 30, 50)]
    moved = [replace(span, start=span.start + skew, end=span.end + skew) for span in moved]
    traces = read([ROOT, S("02", "01", "web", "get", 10, 90, "client"), *moved])
    assert times(traces) == {"web: page": 20, "api: call to find": 20, "api: find": 40, "api: think": 20}
    assert any("clock" in note for note in traces.notes) == bool(skew)


QUERY = S("09", "01", "web", "query", 10, 90, "client")
TIMINGS = {
    "work that outlives the request": ([QUERY, S("02", "01", "web", "mail", 5, 900)], {"query": 80, "mail": 0}),
    "a consumer": ([QUERY, S("02", "01", "mail", "send", 5, 99, "consumer")], {"query": 80, "send": 0}),
    "a handler that returns at once": (
        [S("02", "01", "web", "handler", 5, 11), replace(QUERY, parent="02")],
        {"query": 80},
    ),
    "a filter recorded beside its call": ([QUERY, S("02", "01", "web", "filter", 8, 91)], {"query": 80, "filter": 3}),
    "real work beside a call": (
        [replace(QUERY, end=40), S("02", "01", "web", "render", 8, 91)],
        {"query": 0, "render": 83},
    ),
    "a call that timed out": (
        [QUERY, S("02", "09", "api", "find", 12, 500, "server")],
        {"find": 78, "call to find": 2},
    ),
    "steps that overlap by a tick": (
        [replace(QUERY, end=50.1), S("02", "01", "web", "next", 50, 90)],
        {"query": 40, "next": 40},
    ),
    "an orphan": ([QUERY, S("02", "ff", "db", "scan", 20, 80)], {"scan": 60, "call to scan": 20}),
    "one id for two spans": ([replace(QUERY, end=30), replace(QUERY, start=40)], {"query": 70}),
}


@pytest.mark.parametrize("case", TIMINGS)
def test_time_goes_to_what_the_request_waited_for(case):
    spans, expected = TIMINGS[case]
    traces = read([ROOT, *spans])
    found = {name.partition(": ")[2]: ms for name, ms in times(traces).items()}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert traces.units.tree_outcomes("additive") == pytest.approx([100])


def test_jaegers_follows_from_is_not_waited_for_and_a_link_is_no_parent():
    document = jaeger([ROOT, QUERY])
    root, query = document["data"][0]["spans"]
    query["references"][0]["refType"] = "FOLLOWS_FROM"
    root["references"] = [{"refType": "CHILD_OF", "traceID": "other", "spanID": "09"}]
    assert times(read_traces(upload(document))) == {"web: page": 100, "web: query": 0}


def test_any_tree_adds_up_to_its_root():
    rng, spans, durations = np.random.default_rng(0), [], {}
    for trace in map(str, range(1, 101)):
        own = [replace(ROOT, end=int(rng.integers(100)), trace=trace)]
        durations[trace] = own[0].end
        for number in range(2, 20):
            parent = own[rng.integers(len(own))]
            start = int(rng.integers(parent.start - 5, parent.end + 5))
            kind, service = rng.choice([None, "client", "server"]), str(rng.choice(["web", "api"]))
            own.append(
                S(f"{number:02}", parent.id, service, "op", start, start + int(rng.integers(40)), kind, {}, trace)
            )
        spans += own
    frame = read(spans).frame
    assert frame.groupby("unit_id")["outcome"].sum().to_dict() == pytest.approx(durations)
    assert frame["outcome"].min() >= 0 and len(frame) == len(spans)


def test_broken_traces_are_skipped_and_counted():
    broken = {
        "b1": ([ROOT, replace(ROOT, id="02", start=200, end=300)], "two roots"),
        "b2": ([ROOT, S("02", "03", "web", "a", 1, 2), S("03", "02", "web", "b", 1, 2)], "cycle"),
        "b3": ([replace(ROOT, end=-5)], "ends before it starts"),
        "b4": (SPANS[1:], "root span is missing"),
        "b5": ([SPANS[2]], "root span is missing"),
    }
    documents = [otlp(fan_out(trace)) for trace in ("a1", "a2", "b6")]
    documents[2]["resourceSpans"][3]["scopeSpans"][0]["spans"][0]["startTimeUnixNano"] = "yesterday"
    documents += [otlp([replace(span, trace=trace) for span in spans]) for trace, (spans, _) in broken.items()]
    text = lines(documents[:1]) + json.dumps(otlp(fan_out("c1")))[:99] + "\n" + lines(documents[1:]) + "Shut down.\n"
    traces = read_traces(Upload("t.jsonl", text.encode()))
    assert list(traces.units.ids) == ["a1", "a2"]
    reasons = traces.skipped.set_index("trace_id")["reason"]
    assert all(why in reasons[trace] for trace, (_, why) in broken.items()) and "cannot be read" in reasons["b6"]
    assert "cannot be read: 2. The first is t.jsonl, line 2." in traces.notes[-1]


def test_a_request_from_an_untraced_caller_is_whole_and_one_in_two_arms_is_in_neither():
    behind_proxy = [replace(SPANS[0], parent="ff"), *SPANS[1:]]
    control, treated = (upload(otlp([*fan_out("both"), *own])) for own in (behind_proxy, fan_out("a1", at=500)))
    traces = read_traces(control, treated)
    assert traces.frame.groupby("unit_id")["treatment"].first().to_dict() == {"a1": 0, "a1~2": 1}
    assert traces.skipped["trace_id"].tolist() == ["both", "both"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no span"),
        (b'{"resourceMetrics": []}', "holds no span"),
        (b'{"data": null, "errors": [{"code": 404}]}', "holds no span"),
        (b"[" * 100_000, "is not whole JSON"),
        (json.dumps(jaeger(SPANS), indent=1).encode()[:-40], "is not whole JSON"),
        (b"trace,span\n1,2\n", "is not whole JSON"),
        (b'[{"traceId": "a", "id": "b", "binaryAnnotations": [{"key": "lc"}]}]', "version 1 of Zipkin"),
        (json.dumps(otlp([replace(ROOT, end=-1)])).encode(), 'no trace that can be used. In the first, "a1"'),
    ],
    ids=range(8),
)
def test_a_file_without_traces_is_refused_by_name(content, cause):
    with pytest.raises(InputError, match=f"^export.json.*{cause}"):
        read_traces(Upload("export.json", content))


def test_the_limit_on_spans_holds_for_all_arms_together(monkeypatch):
    for module in (table, files):
        monkeypatch.setattr(module, "MAX_SPANS", 10)
    with pytest.raises(InputError, match=r"after\.json: brings the spans past the limit of 10"):
        read_traces(upload(otlp(SPANS)), upload(otlp(fan_out("a2")), name="after.json"))


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("GET /orders/8123?page=2", "GET /orders/{id}"),
        ("/u/123e4567-e89b-12d3-a456-426614174000/cart/5f2b9c1de8a7", "/u/{id}/cart/{id}"),
        ("/trips/2024-01-31/G1234", "/trips/{id}/{id}"),
        ("/users/ada@example.org", "/users/{id}"),
        ("GET user_17", "GET user_{id}"),
        ("SELECT * FROM t WHERE name = 'x' AND n IN (1, 2, 3)", "SELECT * FROM t WHERE name = {id} AND n IN ({id})"),
        *[(name, name) for name in ("/api/v2/oauth2/token", "/v1.2/travel2service", "S3.GetObject", "/a/{orderId}")],
    ],
)
def test_ids_are_taken_out_of_names(name, plain):
    assert without_ids(name) == plain


def test_words_in_paths_are_ids_where_they_are_many_and_rare():
    names = [f"/api/users/{a}{b}/cart" for a in "abcde" for b in "uvwxyz"] + [
        f"/api/{c}s" for c in "abcdefghijklmn"
    ] * 3
    classes = read([replace(ROOT, name=name, trace=f"t{n}") for n, name in enumerate(names)]).units.classes
    assert "web: /api/users/{id}/cart" in classes and len(classes) == 15


def test_the_rarest_operations_are_joined_to_keep_to_the_limit_on_classes(monkeypatch):
    monkeypatch.setattr(table, "MAX_CLASSES", 3)
    traces = read([replace(ROOT, name=name, trace=f"t{n}") for n, name in enumerate("aaabbcde")])
    assert times(traces) == {"web: a": 300, "web: b": 200, "web: other operations": 300}


def test_an_endpoint_without_a_name_takes_its_route_or_its_callees():
    routed = replace(SPANS[0], name="HTTP GET", tags={"http.route": "/cart/:id"})
    assert "web: HTTP GET /cart/:id" in times(read([routed, *SPANS[1:]]))
    assert "web: work" in times(read([replace(SPANS[0], name="/*"), *SPANS[1:]]))


@pytest.mark.parametrize("form", [otlp, jaeger, zipkin])
def test_only_named_attributes_are_covariates(form):
    spans = copy.deepcopy(SPANS)
    spans[0].tags = {"cart.size": 3, "http.status_code": 200}
    spans[2].tags = {"cached": True, "component": "grpc"}
    covariates = read(spans, form, covariates=["cart.size", "cached", "component"]).units.covariates
    size, cached, component = covariates.columns
    assert size.startswith("unit_") and covariates[size].tolist() == [3] * 6
    assert covariates[cached].count() == 1 and covariates[component].dropna().tolist() == ["grpc"]


@pytest.mark.parametrize("name", ["http.status_code", "error.type", "user.id", "requestId", "db.duration_ms", "absent"])
def test_times_ids_and_status_are_no_covariates(name):
    with pytest.raises(InputError, match="cannot be a covariate" if name != "absent" else "No span or resource"):
        read(SPANS, covariates=[name])


def test_a_canary_is_a_treatment_of_its_service_alone():
    spans = [span for number in range(3) for span in fan_out(f"t{number}", at=1000 * number)]
    for span in spans:
        version = span.trace[1] if span.service == "slow" else "2"  # the others have always been at 2
        span.tags = span.tags | {"service.version": version}
    frame = read(spans, by=("service.version", "2")).frame
    treated = frame[frame["treatment"] == 1]
    assert treated[["unit_id", "component"]].to_numpy().tolist() == [["t2", "slow: call to work"], ["t2", "slow: work"]]
    assert read(spans, by=("service.version", ["1", "2"])).units.arm_labels == ("control", "1", "2")
    with pytest.raises(InputError, match="nothing to compare"):
        read(spans, by=("service.version", "2"), service="fast")


def test_the_times_of_spans_are_kept_by_a_table_and_hidden_with_the_outcomes():
    units = read(SPANS).units
    again = type(units).from_pandas(units.to_pandas())
    np.testing.assert_array_equal(again.timing[0], [0, 99])
    assert again.covariates.columns.empty and pd.isna(units.without_outcomes().timing).all()
