time_zone: Europe/Lisbon
caps:
  - { scope: agent, per: spend, limit: 500.00 USD }
  - { scope: agent, per: day, limit: 600.00 USD, alert_at: [80%] }
  - { scope: team, rolling: 7d, limit: 2000.00 USD }
  - { scope: workspace, per: month, tools: [send_mail], quantity: 2000 pieces }
review:
  - { above: 100.00 USD }
  - { above: 400.00 USD, by: approver, quorum: 2, exclude_sponsor: true }
conditions:
  - name: no-gift-cards
    tools: [buy]
    arguments: { category: string }
    deny_when: context.arguments.category == "gift_card"
