http:
  forecast:
    origin: API_ORIGIN # `run` fills in the stand-in's address
    payee: Example Forecasts
    methods: [GET]
    paths: [/v1/forecast]
    secret: { env: FORECAST_KEY }
    ceiling: 0.05 USD
    cost_pointer: /cost
