"""How figures and metrics are written for a reader."""

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"

METRICS = {
    "value": ("Value per 1,000 rows", "what the decisions are worth at the outcome values given"),
    "pr_auc": ("PR-AUC", "how well the rows that matter are put at the top; 1 is perfect"),
    "roc_auc": ("ROC-AUC", "how often a positive row outranks a negative one; 0.5 is chance"),
    "log_loss": ("Log loss", "the penalty for probabilities that miss; lower is better"),
    "brier": ("Brier score", "the squared error of the probabilities; lower is better"),
    "ece": ("Calibration error", "the gap between stated and observed rates; lower is better"),
    "recall_at_precision": (
        "Recall at set precision",
        "the most positives found at that precision",
    ),
    "flagged": ("Flagged", "the share of rows at or above the threshold"),
    "precision": ("Precision", "the share of flagged rows that are positive"),
    "recall": ("Recall", "the share of positive rows that are flagged"),
    "accuracy": ("Accuracy", "the share of rows given the right class"),
    "macro_f1": ("Macro F1", "precision and recall, with every class counting alike; 1 is perfect"),
    "rmse": ("RMSE", "the typical error, with large misses weighing more; lower is better"),
    "mae": ("MAE", "the average size of the error; lower is better"),
    "wape": ("WAPE", "the total error as a share of the total actual; lower is better"),
    "r2": ("R²", "the share of the target's variance that is explained; 1 is perfect"),
    "pinball": ("Pinball loss", "the error of the quantiles, averaged over them; lower is better"),
    "coverage": ("Interval coverage", "the share of true values inside the predicted interval"),
}
"""Each metric's name and meaning."""


def metric_name(metric: str) -> str:
    return METRICS[metric][0] if metric in METRICS else metric


def figure(number: float | None, digits: int = 4) -> str:
    if number is None:
        return MISSING
    size = abs(number)
    if 10 ** (digits - 1) <= size < 1e12:
        text = f"{size:,.0f}"
    else:
        text = f"{size:#.{digits}g}".removesuffix(".") if size else "0"
    return MINUS + text if number < 0 else text


def count(number: float) -> str:
    return f"{number:,.0f}"


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:,.1%}".replace("-", MINUS)


def signed_percent(share: float | None) -> str:
    if share is None:
        return MISSING
    # A bound just off zero decides the verdict, so it must not be shown as zero.
    decimals = 2 if 0 < abs(share) < 0.001 else 1
    return f"{share:+,.{decimals}%}".replace("-", MINUS)


def stated_percent(share: float) -> str:
    """For a setting, which is shown as it was given."""
    return f"{share * 100:.6g}%"


def dollars(amount: float) -> str:
    in_cents = amount >= 0.1 or amount == round(amount, 2)
    decimals = 2 if in_cents else 1 - int(f"{amount:.1e}".split("e")[1])
    return f"${amount:,.{decimals}f}"


def duration(microseconds: float) -> str:
    for unit, size in (("min", 6e7), ("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{figure(microseconds / size, 2)} {unit}"
    return f"{microseconds:.0f} µs"


def megabytes(size: float) -> str:
    return f"{figure(size, 2)} MB" if size >= 1 else f"{size * 1000:.0f} kB"
