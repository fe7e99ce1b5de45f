"""The numeric inputs of the models: measures, their lags and averages, and their scaling."""
