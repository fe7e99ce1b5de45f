"""The label while a stream is young: the level of an average of plain forecasts."""

from streamapp.learning.embedding.batches import Batch
from streamapp.learning.features import departures
from streamapp.learning.features.columns import Columns
from streamapp.state.arrays import Floats, median, or_zero

MOMENTUM = 0.1


def plain_forecast(batch: Batch, columns: Columns, expected: Floats) -> Floats:
    """By horizon and entity, on the scale that is learned on.

    It is the mean of four: the present value; the usual plus the present departure; the usual plus the median
    departure of all entities; and what the models expect. A little of the latest rise is taken to go on.
    """
    step = or_zero(batch.ahead[..., columns.ahead.index(departures.USUAL_STEP)].T)
    own = batch.scaled + step
    common = own - batch.departures + median(batch.departures)
    averages = [
        n for n, c in enumerate(columns.shared) if (c.measure, c.form) == (departures.DEPARTURE, "average")
    ]
    rise = -or_zero(batch.shared[:, averages[-1]])
    forecast: Floats = (batch.scaled + own + common + expected) / 4 + MOMENTUM * rise
    return forecast
