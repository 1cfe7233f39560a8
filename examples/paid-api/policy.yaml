caps:
  - { scope: agent, per: total, limit: 0.10 USD }
