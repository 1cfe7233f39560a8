policy_file: policy.yaml
members:
  - { email: ana@example.com, role: approver }
  - { email: bo@example.com, role: approver }
agents:
  - { name: wren, tools: [pay_invoice, buy, send_mail], team: marketing }
payees:
  - { name: Print Shop, destinations: [acct_1] }
scenarios:
  - name: a day's budget comes back at midnight
    steps:
      - { at: 2029-01-08 23:30, ask: 100 USD, repeat: 6, expect: authorized }
      - { ask: 0.01 USD, expect: denied, reason: OVER_CAP }
      - { after: 30m, ask: 100 USD, expect: authorized }
  - name: a large invoice needs the sponsor and two approvers
    steps:
      - { ask: 450 USD, name: invoice, expect: pending }
      - { approve: invoice, expect: pending }
      - { approve: invoice, by: ana@example.com, expect: pending }
      - { approve: invoice, by: bo@example.com, expect: authorized }
      - { settle: invoice, amount: 440, expect: settled }
  - name: gift cards are never bought
    steps:
      - { tool: buy, ask: 5 USD, arguments: { category: gift_card }, expect: denied }
