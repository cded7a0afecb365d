"""``foldin train`` and ``foldin evaluate``."""

from typing import Any, Literal, get_args

import click

from foldin.cli import terminal
from foldin_core.settings import Algorithm

_MEASURES = {"rmse": "RMSE", "mae": "MAE", "ndcg": "NDCG@10", "recall": "Recall@10", "coverage": "Coverage"}
_MEASURES |= {"next_ndcg": "Next item", "next_coverage": "Its coverage"}


@click.command()
@click.option("--algorithm", type=click.Choice(get_args(Algorithm)), help="By default, the active version's, or bayes.")
@click.option("--factors", type=int, help="The length of the rating model's vectors.")
@click.option("--epochs", type=int, help="Passes over the ratings.")
@click.option("--learning-rate", type=float, help="For sgd and svdpp.")
@click.option("--regularization", type=float, help="For sgd, als and svdpp.")
@click.option("--biases/--no-biases", default=None, help="Without them, sgd and als give a plain product of P and Q.")
@click.option("--seed", type=int, help="The same data and seed give the same model.")
@click.option("--tune/--no-tune", default=None, help="Learn the scorer anew. By default, when the data has grown.")
@click.option("--force", is_flag=True, default=None, help="Activate the model even if it is worse than the baselines.")
@terminal.json_option
def train(as_json: bool, **given: Any) -> None:
    """Train a model and activate it, also beside a running server."""
    from foldin.schemas.descriptions import describe_job, describe_version
    from foldin.schemas.training_options import TrainingOptions
    from foldin.store import models
    from foldin.training.jobs import train_and_wait

    options = terminal.validated(TrainingOptions, given)
    settings, database = terminal.start()
    with terminal.progress_bar("Training") as report:
        job = train_and_wait(database, settings, options, report)
    with database.read() as tx:
        model = describe_version(models.get_version(tx, job.model_version), tx.state) if job.model_version else None
    if as_json:
        terminal.print_json({**describe_job(job), "model": model})
    if job.status != "succeeded" or model is None:
        raise click.ClickException(job.error or "The job was cancelled.")
    if not as_json:
        click.echo(_summary(model))


def _summary(model: Any) -> str:
    sizes, holdout = model["sizes"], model["holdout"] or {}
    algorithm = model["settings"]["algorithm"] if sizes["ratings"] else "events only"
    lines = [
        f"Model version {model['version']} ({algorithm}) is active: {sizes['users']:,} users, "
        f"{sizes['items']:,} items, {sizes['pairs']:,} pairs, trained in {model['training_seconds']:.1f} s"
    ]
    if holdout.get("ndcg") is not None:
        lines.append(
            f"  holdout NDCG@10 {holdout['ndcg']:.4f}, against {holdout['popular_ndcg']:.4f} for popular items"
        )
    if holdout.get("next_ndcg") is not None:
        lines.append(
            f"  next item NDCG@10 {holdout['next_ndcg']:.4f}, against {holdout['next_popular_ndcg']:.4f} for popular "
            f"items; these lists show {holdout['next_coverage']:.0%} of the items"
        )
    if holdout.get("rmse") is not None:
        lines.append(f"  holdout RMSE {holdout['rmse']:.4f}, against {holdout['mean_rmse']:.4f} for the mean rating")
    return "\n".join(lines)


@click.command()
@click.option("--split", type=click.Choice(["random", "time"]), default="random", help="Which feedback to hold out.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the split and the trainers.")
@terminal.json_option
def evaluate(split: Literal["random", "time"], seed: int, as_json: bool) -> None:
    """Compare every algorithm and strategy on the stored data. It changes nothing."""
    settings, database = terminal.start()  # first: it tells numba where to keep compiled kernels

    from foldin.memory.snapshot import Snapshots
    from foldin.training.data import load_interactions, read_terms
    from foldin_core import training
    from foldin_core.errors import TrainingError

    with terminal.progress_bar("Evaluating") as report:
        interactions, item_keys = load_interactions(database, Snapshots(database, settings).current())
        with database.read() as tx:
            terms = read_terms(tx, item_keys)
        try:
            rows = training.evaluate(
                interactions, terms=terms, split=split, seed=seed, threads=settings.threads, progress=report
            )
        except TrainingError as error:
            raise click.ClickException(str(error)) from None
    if as_json:
        terminal.print_json({"split": split, "results": rows})
        return
    cells = [
        [row["name"], *(_cell(row[measure], 4) for measure in _MEASURES), _cell(row["seconds"], 2)] for row in rows
    ]
    terminal.print_table(["Method", *_MEASURES.values(), "Training (s)"], cells, numeric=True)


def _cell(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
