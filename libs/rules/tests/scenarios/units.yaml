policy: |
  units: [credits, USDC]
  tools_without_payee: [search]
  overage_tolerance: 10%
  caps:
    - { scope: agent, per: day, limit: 100 credits }
    - { scope: agent, per: day, limit: 100 USD }
    - { scope: workspace, per: month, quantity: 2000 pieces }
    - { scope: agent, per: spend, tools: [freight], quantity: 20.5 kg }
agents: [{ name: wren, tools: [mail, freight, search] }]
payees: [{ name: Shop, destinations: [x] }]
scenarios:
  - name: a declared unit is a currency, and any other is a mistake
    steps:
      - { ask: 100 Credits, expect: authorized }
      - { ask: 1 credits, expect: denied, reason: OVER_CAP }
      - { ask: 1 USDC, expect: denied, reason: NO_CAP }
      - { ask: 1 credit, expect: refused, reason: INVALID_INPUT }
  - name: a quantity is capped whatever the currency, and what is not delivered comes back
    steps:
      - { ask: 1 USD, quantities: [1500 pieces], name: first, expect: authorized }
      - { ask: 1 credits, quantities: [501 Pieces], expect: denied, reason: OVER_CAP }
      - { settle: first, quantities: [1400 pieces] }
      - { ask: 1 credits, quantities: [600 pieces], expect: authorized }
      - { ask: 1 USD, expect: authorized }
  - name: a quantity cannot be left out where its cap names the tool
    steps:
      - { tool: freight, ask: 1 USD, expect: denied, reason: MISSING_QUANTITY }
      - { tool: freight, ask: 1 USD, quantities: [20.6 kg], expect: denied, reason: OVER_CAP }
      - { tool: freight, ask: 1 USD, quantities: [20.5 kg], expect: authorized }
  - name: only the listed tools need no payee
    steps:
      - { tool: search, payee: "", ask: 1 USD, expect: authorized }
      - { tool: search, payee: "", destination: y, ask: 1 USD, expect: refused }
      - { tool: search, payee: Stranger, ask: 1 USD, expect: denied, reason: UNKNOWN_PAYEE }
      - { tool: mail, payee: "", ask: 1 USD, expect: refused, reason: INVALID_INPUT }
  - name: an overage counts in full, and blocks the agent only beyond the tolerance
    steps:
      - { ask: 50 USD, name: within, expect: authorized }
      - { settle: within, amount: 55, expect: settled, reason: OVERAGE }
      - { ask: 45.01 USD, expect: denied }
      - { ask: 1 USD, quantities: [10 pieces], name: beyond, expect: authorized }
      - { settle: beyond, quantities: [12 pieces], reason: OVERAGE }
      - { ask: 1 USD, expect: refused, reason: AGENT_BLOCKED }
  - name: by default a refund gives no room back
    steps:
      - { ask: 100 USD, name: all, expect: authorized }
      - { settle: all }
      - { refund: all, amount: 60, expect: settled, reason: REFUNDED }
      - { refund: all, amount: 40.01, expect: refused }
      - { ask: 1 USD, expect: denied }
