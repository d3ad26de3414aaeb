from workbench import History, Recipe
from workbench.evaluation.failures import StoredReplies
from workbench.history.labels import Labels
from workbench.replaying.check import Task
from workbench.replaying.frames import checked_frames
from workbench.replaying.sources import replies_of


def frames_of(source, *, schema=None, recipe=None, filters=None):
    """What the Failures page charts."""
    if isinstance(source, History):
        return StoredReplies(source, filters or {}, recipe or Recipe()).frames(
            Labels(source), *filter(None, [recipe])
        )
    return checked_frames(replies_of(source), Task.of(schema, recipe), Labels())
