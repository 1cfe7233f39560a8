policy: |
  caps: [{ scope: agent, per: day, limit: 100 USD }]
  conditions:
    - name: no-gambling
      tools: [buy]
      arguments: { category: string }
      deny_when: context.arguments.category == "gambling"
    - name: abroad
      tools: [ship]
      arguments: { to.country: string, tags: strings?, weight: decimal? }
      review_when: |
        context.arguments.to.country != "PT"
        || (context.arguments has tags && context.arguments.tags.contains("fragile"))
        || (context.arguments has weight && context.arguments.weight.greaterThan(decimal("2.5")))
      by: approver
    - name: unit-price
      tools: [print]
      arguments: { copies: integer }
      deny_when: context.millionths > context.arguments.copies * 100000
    - name: large
      tools: [gift]
      deny_when: context.amount.greaterThan(decimal("20.0"))
    - name: names
      tools: [named]
      deny_when: |
        (context.team == "Marketing" && ["USD"].contains(context.currency) && context.millionths == 1000000)
        || ("SHOP" == context.payee && context.tool like "Nam*" && context.millionths == 2000000)
members: [{ email: ana@example.com, role: approver }]
agents: [{ name: wren, tools: [buy, ship, print, gift, other, named], team: Marketing }]
payees: [{ name: Shop, destinations: [x] }]
scenarios:
  - name: a condition denies, and only for its tools
    steps:
      - { ask: 1 USD, arguments: { category: books }, expect: authorized }
      - { ask: 1 USD, arguments: { category: gambling }, expect: denied, reason: CONDITION_MET }
      - { ask: 1 USD, tool: other, arguments: { category: gambling }, expect: authorized }
  - name: case does not matter in a name
    steps:
      - { ask: 1 USD, tool: named, expect: denied, reason: CONDITION_MET }
      - { ask: 2 USD, tool: named, expect: denied, reason: CONDITION_MET }
      - { ask: 3 USD, tool: named, expect: authorized }
  - name: a condition that is not met allows nothing by itself
    steps:
      - { ask: 101 USD, arguments: { category: books }, expect: denied, reason: OVER_CAP }
  - name: a condition asks for a review
    steps:
      - { ask: 1 USD, tool: ship, arguments: { to: { country: PT }, weight: 2.5 }, expect: authorized }
      - { ask: 1 USD, tool: ship, arguments: { to: { country: PT }, weight: "2.6" }, expect: pending }
      - { ask: 1 USD, tool: ship, arguments: { to: { country: PT }, tags: [fragile] }, expect: pending }
      - { ask: 1 USD, tool: ship, arguments: { to: { country: ES } }, name: card, expect: pending, reason: CONDITION_MET }
      - { approve: card, by: ana@example.com, expect: authorized }
  - name: whatever keeps a condition from being checked denies
    steps:
      - { ask: 1 USD, expect: denied, reason: CONDITION_FAILED }
      - { ask: 1 USD, arguments: [gambling], expect: denied, reason: CONDITION_FAILED }
      - { ask: 1 USD, arguments: { category: [gambling] }, expect: denied, reason: CONDITION_FAILED }
      - { ask: 1 USD, tool: ship, arguments: { to: PT }, expect: denied, reason: CONDITION_FAILED }
      - { ask: 1 USD, tool: print, arguments: { copies: 10 }, expect: authorized }
      - { ask: 1 USD, tool: print, arguments: { copies: 900000000000000 }, expect: denied, reason: CONDITION_FAILED }
      - { ask: 20 USD, tool: gift, expect: authorized }
      - { ask: 20.000001 USD, tool: gift, expect: denied, reason: CONDITION_FAILED }
