"""What entities went on to do: outcomes, forecasts and backtests."""
