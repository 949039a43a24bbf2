from django.urls import include, path

from memoryhub.dashboard.views import (
    activity,
    entrance,
    memories,
    memory,
    overview,
    pruning,
    retrievals,
    review,
    simulations,
    training,
)

_in_a_space = [
    path("", overview.overview, name="overview"),
    path("memories/", memories.memories, name="memories"),
    path("memories/add/", memories.add, name="add-memory"),
    path("memories/bulk/", memories.bulk, name="bulk"),
    path("memories/<uuid:id>/", memory.memory, name="memory"),
    path("memories/<uuid:id>/rule/", memory.rule_on, name="rule"),
    path("memories/<uuid:id>/edit/", memory.edit, name="edit"),
    path("retrievals/", retrievals.retrievals, name="retrievals"),
    path("review/", review.review, name="review"),
    path("review/<uuid:id>/", review.decide, name="decide"),
    path("pruning/", pruning.pruning, name="pruning"),
    path("pruning/preview/", pruning.preview, name="pruning-preview"),
    path("pruning/schedule/", pruning.schedule, name="pruning-schedule"),
    path("pruning/<uuid:id>/", pruning.run, name="pruning-run"),
    path("pruning/<uuid:id>/apply/", pruning.apply, name="pruning-apply"),
    path("pruning/<uuid:id>/trial/", pruning.start_trial, name="trial-start"),
    path("pruning/<uuid:id>/trial/end/", pruning.end_trial, name="trial-end"),
    path("training/", training.training, name="training"),
    path("training/examples/<uuid:id>/label/", training.label, name="label"),
    path("training/examples/<uuid:id>/unlabel/", training.unlabel, name="unlabel"),
    path("training/datasets/", training.build, name="build-dataset"),
    path("training/datasets/<uuid:id>/train.jsonl", training.download, {"side": "train"}, name="download-train"),
    path("training/datasets/<uuid:id>/test.jsonl", training.download, {"side": "test"}, name="download-test"),
    path("activity/", activity.activity, name="activity"),
    path("activity/jobs/<uuid:id>/", activity.job, name="job"),
    path("activity/batches/<uuid:id>/undo/", activity.undo, name="undo"),
]

urlpatterns = [
    path("", entrance.home, name="home"),
    path("sign-in/", entrance.sign_in, name="sign-in"),
    path("sign-in/<token>", entrance.follow_link, name="sign-in-link"),
    path("sign-out/", entrance.sign_out, name="sign-out"),
    path("spaces/", entrance.spaces, name="spaces"),
    path("spaces/add/", entrance.add_space, name="add-space"),
    path("simulations/<int:id>/", simulations.simulation, name="simulation"),
    path("s/<slug:slug>/", include(_in_a_space)),
]
