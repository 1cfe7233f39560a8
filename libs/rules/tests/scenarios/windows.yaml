policy: |
  time_zone: America/New_York
  week_start: sunday
  billing_day: 31
  caps:
    - { scope: agent, per: week, tools: [weekly], limit: 10 USD }
    - { scope: agent, per: month, tools: [monthly], limit: 10 USD }
    - { scope: agent, per: year, tools: [yearly], limit: 10 USD }
    - { scope: agent, rolling: 1h, tools: [rolling], limit: 10 USD }
    - { scope: agent, per: day, tools: [raised], limit: 10 USD, raise: { to: 30 USD, until: 2028-01-11 12:00 } }
agents: [{ name: wren, tools: [weekly, monthly, yearly, rolling, raised] }]
payees: [{ name: Shop, destinations: [x] }]
self_paid_tools: [weekly, monthly, yearly, raised]
scenarios:
  - name: a week begins on the policy's own day
    steps:
      - { at: 2028-01-09 00:00, ask: 10 USD, expect: authorized }
      - { at: 2028-01-15 23:59:59, ask: 1 USD, expect: denied }
      - { after: 1s, ask: 10 USD, expect: authorized }
  - name: a month begins on the billing day, or on the last day of a shorter month
    steps:
      - { at: 2028-01-31, tool: monthly, ask: 10 USD, expect: authorized }
      - { at: 2028-02-28 23:59:59, tool: monthly, ask: 1 USD, expect: denied }
      - { at: 2028-02-29, tool: monthly, ask: 10 USD, expect: authorized }
      - { at: 2028-03-30 23:59:59, tool: monthly, ask: 1 USD, expect: denied }
      - { at: 2028-03-31, tool: monthly, ask: 10 USD, expect: authorized }
  - name: a year ends at local midnight
    steps:
      - { at: 2028-01-01, tool: yearly, ask: 10 USD, expect: authorized }
      - { at: 2029-01-01T04:59:59Z, tool: yearly, ask: 1 USD, expect: denied }
      - { after: 1s, tool: yearly, ask: 10 USD, expect: authorized }
  - name: a rolling window counts a spend for its whole length, and at most a sixtieth more
    steps:
      - { at: 2028-01-10 12:30:59, tool: rolling, ask: 6 USD, name: first, expect: authorized }
      - { settle: first }
      - { at: 2028-01-10 13:00, tool: rolling, ask: 4 USD, name: second, expect: authorized }
      - { at: 2028-01-10 13:30:59, tool: rolling, ask: 1 USD, expect: denied }
      - { after: 1s, tool: rolling, ask: 6.01 USD, expect: denied }
      - { settle: second, amount: 1 }
      - { tool: rolling, ask: 9 USD, expect: authorized }
  - name: a raise ends by itself, and what was spent under it still counts
    steps:
      - { at: 2028-01-11 11:59:59, tool: raised, ask: 25 USD, expect: authorized }
      - { tool: raised, ask: 5.01 USD, expect: denied }
      - { after: 1s, tool: raised, ask: 1 USD, expect: denied }
      - { at: 2028-01-12, tool: raised, ask: 10.01 USD, expect: denied }
      - { tool: raised, ask: 10 USD, expect: authorized }
