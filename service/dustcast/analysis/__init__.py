"""Work on history: backtests, comparisons, replays, studies and the monthly report."""
