"""Reading events.jsonl while it is written, damaged or large."""

from engine.schemas.events import Stopped, WarningEvent
from engine.storage import event_log
from engine.storage.event_log import EventReader


def serialise_event(event, **field_updates):
    return event.model_copy(update=field_updates).model_dump_json() + "\n"


def find_first_event(events, event_type):
    return next(event for event in events if event.type == event_type)


def test_event_reader_defers_partial_line_and_skips_corrupt_line(tmp_path):
    line = serialise_event(Stopped())
    log_path = tmp_path / "events.jsonl"
    reader = EventReader(log_path)

    log_path.write_text(line + line[:9])
    assert len(reader.read()) == 1

    log_path.write_text(line + line + "\0\0\n" + line)
    assert [event.type for event in reader.read_all()] == ["stopped", "notice", "stopped"]


def test_event_reader_downsamples_progress_and_keeps_warning_and_best_epoch(
    trained_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(event_log, "DOWNSAMPLED_LOG_BYTES", 2**19)
    progress_event = find_first_event(trained_run.events, "progress")
    epoch_event = find_first_event(trained_run.events, "epoch")
    lines = [serialise_event(progress_event, updates=index) for index in range(12_000)]
    lines[5000] = serialise_event(WarningEvent(text="midway"))
    lines[7000] = serialise_event(epoch_event, best=True)
    log_path = tmp_path / "events.jsonl"
    log_path.write_text("".join(lines))

    events = EventReader(log_path, downsample=True).read_all()

    assert [event.type for event in events if event.type != "progress"] == ["notice", "epoch"]
    update_counts = [event.updates for event in events if event.type == "progress"]
    assert update_counts == sorted(update_counts)
    assert update_counts[-1] == 11_999
    early_event_count = sum(update_count < 4000 for update_count in update_counts)
    assert 100 < early_event_count < 400
