# The invoices were made for this project, and are model-labelled.
# After a change to the prompt, schema or settings, run sample_responses/record.py again.
format: 1
name: invoices
description: Read an invoice of any file type, and check that its lines add up.

model:
  name: demo
  temperature: 0
  max_tokens: 320

retry:
  attempts: 2

schema:
  type: object
  properties:
    vendor: {type: string}
    number: {type: string}
    date: {type: string, format: date}
    currency: {enum: [EUR, GBP, USD]}
    lines:
      type: array
      items:
        type: object
        properties:
          item: {type: string}
          quantity: {type: integer}
          price: {type: number}
          amount: {type: number}
        required: [item, quantity, price, amount]
        additionalProperties: false
    total: {type: number}
  required: [vendor, number, date, currency, lines, total]
  additionalProperties: false

checks:
  - name: lines add up
    expression: sum(lines.map(line, line.amount)) == total
    fix: Copy each amount from the end of its line. Do not change the total.
  # Or a model can make the lines add up by changing the total.
  - name: total is on the invoice
    path: $.total
    grounded: true

prompt:
  instructions: |
    Extract this invoice. The vendor is the business that sent it.
    A line's price is for one, and its amount is for the whole quantity.
  examples:
    - input: |
        Acorn Paints
        Invoice A-17, 3 June 2025
        Item    Qty  Price  Amount
        Primer    2  15.00   30.00
        Brush     1   4.50    4.50
        Total €34.50
      output:
        vendor: Acorn Paints
        number: A-17
        date: "2025-06-03"
        currency: EUR
        lines:
          - {item: Primer, quantity: 2, price: 15, amount: 30}
          - {item: Brush, quantity: 1, price: 4.5, amount: 4.5}
        total: 34.5
