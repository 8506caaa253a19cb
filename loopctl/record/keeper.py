"""The end of every run: its receipt and the loop's memory go into the record together."""

from loopctl.errors import LoopctlError
from loopctl.events import Emit, Notice
from loopctl.receipt import Receipt
from loopctl.record import claims
from loopctl.record.markdown import plain, status_lines
from loopctl.record.memory_file import MemoryFile
from loopctl.record.state import LoopState
from loopctl.record.store import Record, topic_path
from loopctl.record.topics import kept_small
from loopctl.redaction import Redactor
from loopctl.spec.models import Spec


def keep(record: Record, spec: Spec, receipt: Receipt, redact: Redactor, emit: Emit) -> None:
    with record.writing():
        released = claims.released(record, spec.slug, receipt.run)
        state = (record.state(spec.slug) or LoopState(loop=spec.name)).after(receipt)
        if receipt.observed:
            record.add(spec.slug, receipt, state, None, released)
            return

        file = MemoryFile(record, spec)
        memory = recorded = file.recorded()
        text = problem = None
        try:
            text = file.text()
            memory = file.merged(text, into=recorded)
        except LoopctlError as error:  # the receipt matters more; the file stays as it is
            problem = str(error)
        if redact.for_publishing(memory.render()) != recorded.render():
            record.add_memory_edit(spec.slug, redact.for_publishing(memory.render()))

        learned = [note for part in receipt.parts.values() if not part.observed for note in part.learned]
        day = receipt.finished_at.date().isoformat()
        memory = memory.after_run(day, map(plain, learned), status_lines(receipt, state))
        memory, topics = kept_small(memory, record.topics(spec.slug), spec.memory.max_size)
        filed = {topic_path(spec.slug, name): redact.for_publishing(text) for name, text in topics.items()}
        record.add(spec.slug, receipt, state, redact.for_publishing(memory.render()), {**released, **filed})
        try:
            if not problem and not file.export(memory, replacing=text):
                problem = "It was saved at that very moment; the next run takes in the edit."
        except OSError as error:
            problem = f"{error.strerror}."
        if problem:
            emit(
                Notice(f"The memory is in the record, but its file was not updated. {problem}", warning=True)
            )
