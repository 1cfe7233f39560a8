policy: "caps: [{ scope: payee, per: day, limit: 10 USD }]"
agents: [{ name: wren, tools: [pay] }, { name: lark, tools: [pay] }]
payees:
  - { name: Café Plain, destinations: [DE89 3704 0044 0532 0130 00], aliases: [Plain Coffee Ltd] }
  - { name: Private, destinations: [acct_A1, acct_B2], agents: [lark] }
scenarios:
  - name: every spelling and alias is the one payee, with the one cap
    steps:
      - { ask: 2 USD, payee: " CAFÉ   plain", expect: authorized }
      - { ask: 2 USD, payee: "Cafe\u0301Plain", expect: authorized }
      - { ask: 2 USD, payee: plain coffee ltd, destination: de89370400440532013000, expect: authorized }
      - { ask: 4.01 USD, expect: denied, reason: OVER_CAP }
  - name: an IBAN with a wrong digit is a mistake, and another valid one is reviewed
    steps:
      - { ask: 1 USD, destination: DE89370400440532013001, expect: refused, reason: INVALID_INPUT }
      - { ask: 1 USD, destination: GB33 BUKB 2020 1555 5555 55, expect: pending, reason: CHANGED_DESTINATION }
  - name: a lookalike never matches, and is called one
    steps:
      - { ask: 1 USD, payee: "C\u0430fé Plain", expect: denied, reason: LOOKALIKE_PAYEE }
      - { ask: 1 USD, payee: "Café Pl\u200bain", expect: denied, reason: LOOKALIKE_PAYEE }
      - { ask: 1 USD, payee: Café PIain, expect: denied, reason: LOOKALIKE_PAYEE }
      - { ask: 1 USD, payee: "\uff30lain Coffee Ltd", expect: denied, reason: LOOKALIKE_PAYEE }
      - { ask: 1 USD, payee: Plain Tea Ltd, expect: denied, reason: UNKNOWN_PAYEE }
  - name: a payee can be for some agents only
    steps:
      - { ask: 1 USD, payee: Private, destination: acct_A1, expect: denied, reason: PAYEE_NOT_FOR_AGENT }
      - { ask: 1 USD, agent: lark, payee: Private, destination: ACCT_b2, expect: authorized }
      - { ask: 1 USD, agent: lark, payee: Private, expect: refused, reason: INVALID_INPUT }
  - name: a reference is reviewed while another spend to that payee has it
    steps:
      - { ask: 1 USD, reference: INV 7, name: first, expect: authorized }
      - { fail: first }
      - { ask: 1 USD, reference: INV 7, name: retry, expect: authorized }
      - { settle: retry }
      - { ask: 2 USD, agent: lark, payee: Plain Coffee Ltd, reference: inv-7, name: twice, expect: pending, reason: DUPLICATE_REFERENCE }
      - { ask: 1 USD, agent: lark, payee: Private, destination: acct_A1, reference: INV 7, expect: authorized }
      - { approve: twice, expect: authorized }
