"""Running one cleared call, and finding out what it really did."""

from dataclasses import replace

from troth.agent.clearance import Job
from troth.base.errors import StoreError, ToolError, TrothError, describe_os_error
from troth.base.text import well_formed
from troth.base.threads import in_background
from troth.tools.tool import Context, Output
from troth.trust.provenance import Source, output_of
from troth.trust.verification import declared_versions, verify_files


async def perform(job: Job, shared: Context) -> Output:
    """Whatever a tool raises, its call gets a result."""
    context = replace(shared, call=job.call.id, effects=job.effects, opens=job.opens)
    try:
        if job.effects_now is None:
            started = job.run(context)
            output = started if isinstance(started, Output) else await started
        elif job.effects.changes_nothing:
            output = await in_background(lambda: _undisturbed(job, context))
        else:  # on this thread, where Ctrl-C cannot leave it half done
            output = _change(job, context)
    except StoreError:
        raise
    except Exception as error:
        output = Output(describe(error), failed=True)
    output.source = output.source or _source(job, output, context)
    return output


def describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return well_formed(describe_os_error(error))
    return well_formed(str(error) if isinstance(error, TrothError) else f"The tool failed: {error!r}")


def _change(job: Job, context: Context) -> Output:
    if not job.effects.changed:
        return _undisturbed(job, context)
    with context.workshop.background.own_change():
        before = declared_versions(job.effects)
        context.journal.intended.clear()
        output = _undisturbed(job, context)
        if not output.failed:
            output.verification, wrong = verify_files(job.effects, before, context.journal.intended)
            if wrong:
                names = ", ".join(map(context.workspace.show, wrong))
                return Output(
                    f"The tool reported success, but {names} is not as it should be.",
                    True,
                    output.verification,
                )
    return output


def _undisturbed(job: Job, context: Context) -> Output:
    with context.workshop.background.frozen():
        may_have_moved = context.workshop.background.jobs or job.effects.changed
        if may_have_moved and job.effects_now and job.effects_now() != job.effects:
            raise ToolError("Not run: its target changed after it was checked. Try again.")
        output = job.run(context)
    assert isinstance(output, Output)
    return output


def _source(job: Job, output: Output, context: Context) -> Source | None:
    effects = job.effects
    if effects.command:
        return output_of(effects.command)
    if effects.url:
        return Source(effects.url, is_outside=True, is_private=False)
    # A change that went well says nothing of the file. An error may quote it.
    if effects.reads and (output.failed or not effects.changed):
        return Source(context.workspace.show(effects.reads[0].real))
    return None
