format: 1
name: trading
description: Turn a one-line request into a trading strategy document.

model:
  name: demo
  mode: json
  temperature: 0.2
  max_tokens: 1500

prompt:
  instructions: |
    You turn a trader's request into a strategy document.
    A block compares two operands on one timeframe. The four entry and exit rules are trees over blocks.
    Use the trader's own numbers where they give any, and the usual ones otherwise.
  examples_as: worked
  examples:
    - input: ETH 4h, buy when RSI is under 35 and price is above the 200 EMA, sell when it falls below, stop 2%
      output:
        name: ETH dip in an uptrend
        description: Buy a dip while the trend is up, and leave when the trend breaks.
        symbol: ETH
        blocks:
          - id: dip
            timeframe: 4h
            config:
              indicator: comparator
              left: {indicator: RSI, timeframe: 4h, params: {period: 14}}
              operator: below
              right: {value: 35}
          - id: uptrend
            timeframe: 4h
            config:
              indicator: comparator
              left: {indicator: PRICE, timeframe: 4h, params: {}}
              operator: above
              right: {indicator: EMA, timeframe: 4h, params: {period: 200}}
        edges: []
        rules:
          long_entry:
            node_type: and
            children:
              - {node_type: block, block_id: dip}
              - {node_type: block, block_id: uptrend}
          long_exit:
            node_type: not
            children:
              - {node_type: block, block_id: uptrend}
          short_entry: null
          short_exit: null
        risk: {take_profit_percent: null, stop_loss_percent: 2}
        position_sizing: {method: percent_of_equity, amount: 10}
  # If you switch this section off, the model calls the look-up tools instead, which costs a request each.
  reference: |
    RSI {period: 14}: oversold is below 30, overbought above 70.
    SMA and EMA {period: 20}. A golden cross is SMA 50 crosses_above SMA 200.
    MACD and MACD_SIGNAL {fast: 12, slow: 26, signal: 9}.
    BB_UPPER and BB_LOWER {period: 20, deviations: 2}. ATR {period: 14}. PRICE and VOLUME {}.
    All of it is here, so there is no need to call a look-up tool.
  prohibitions:
    - Never put an indicator's name in config.indicator. It is always "comparator".
    - Never write "type" in a rule tree. The key is "node_type".
    - Never give an operand another timeframe than its block's.
    - Never leave out edges or position_sizing.

schema:
  type: object
  properties:
    name: {type: string}
    description: {type: string}
    symbol: {type: string, description: "The asset, such as BTC."}
    blocks: {type: array, minItems: 1, items: {$ref: "#/$defs/block"}}
    edges:
      type: array
      description: Only for blocks that must fire in order; otherwise empty.
      default: []
      items:
        type: object
        properties:
          from: {type: string}
          to: {type: string}
        required: [from, to]
        additionalProperties: false
    rules:
      type: object
      description: Null for a rule that the strategy does not use.
      properties:
        long_entry: &tree {anyOf: [{$ref: "#/$defs/node"}, {type: "null"}]}
        long_exit: *tree
        short_entry: *tree
        short_exit: *tree
      required: [long_entry, long_exit, short_entry, short_exit]
      additionalProperties: false
    risk:
      type: object
      properties:
        take_profit_percent: {type: [number, "null"], exclusiveMinimum: 0}
        stop_loss_percent: {type: [number, "null"], exclusiveMinimum: 0, maximum: 100}
      required: [take_profit_percent, stop_loss_percent]
      additionalProperties: false
    position_sizing:
      type: object
      default: {method: percent_of_equity, amount: 10}
      properties:
        method: {type: string, enum: [percent_of_equity, fixed_amount]}
        amount: {type: number, exclusiveMinimum: 0}
      required: [method, amount]
      additionalProperties: false
  required: [name, description, symbol, blocks, edges, rules, risk, position_sizing]
  additionalProperties: false
  $defs:
    timeframe: {type: string, enum: [1m, 5m, 15m, 1h, 4h, 1d]}
    block:
      type: object
      properties:
        id: {type: string}
        timeframe: {$ref: "#/$defs/timeframe"}
        config:
          type: object
          properties:
            indicator: {type: string, const: comparator}
            left: {$ref: "#/$defs/series"}
            operator: {type: string, enum: [above, below, crosses_above, crosses_below]}
            right: {anyOf: [{$ref: "#/$defs/series"}, {$ref: "#/$defs/level"}]}
          required: [indicator, left, operator, right]
          additionalProperties: false
      required: [id, timeframe, config]
      additionalProperties: false
    series:
      type: object
      properties:
        indicator:
          type: string
          enum: [PRICE, VOLUME, RSI, SMA, EMA, MACD, MACD_SIGNAL, BB_UPPER, BB_LOWER, ATR]
        timeframe: {$ref: "#/$defs/timeframe"}
        params:
          type: object
          properties:
            period: {type: integer, minimum: 1}
            fast: {type: integer, minimum: 1}
            slow: {type: integer, minimum: 1}
            signal: {type: integer, minimum: 1}
            deviations: {type: number, exclusiveMinimum: 0}
          additionalProperties: false
      required: [indicator, timeframe, params]
      additionalProperties: false
    level:
      type: object
      properties:
        value: {type: number}
      required: [value]
      additionalProperties: false
    node:
      anyOf:
        - type: object
          properties:
            node_type: {type: string, const: block}
            block_id: {type: string}
          required: [node_type, block_id]
          additionalProperties: false
        - type: object
          properties:
            node_type: {type: string, enum: [and, or, not]}
            children: {type: array, minItems: 1, items: {$ref: "#/$defs/node"}}
          required: [node_type, children]
          additionalProperties: false

rules:
  - action: set
    path: $.blocks[*].config.indicator
    value: comparator
    because: Every block is a comparator; the indicators' names belong to its operands.
  - action: rename
    path: $.rules..type
    to: node_type
    because: Tree nodes call their kind node_type, and have no other use for a key named type.
  - action: copy
    path: $.blocks[*].config..timeframe
    source: $.blocks[*].timeframe
    because: A block is evaluated on one timeframe, which its operands share.
  - action: default
    path: $.edges
    value: []
    because: A strategy that mentions no edges has none.
  - action: default
    path: $.position_sizing
    value: {method: percent_of_equity, amount: 10}
    because: Where no size is given, a position is 10% of equity.

checks:
  - name: operands share their block's timeframe
    path: $.blocks[*]
    expression: >-
      config.left.timeframe == timeframe
      && (!has(config.right.timeframe) || config.right.timeframe == timeframe)
    message: The block "{{ id }}" runs on {{ timeframe }}, but one of its operands does not.
    fix: Give both operands the timeframe {{ timeframe }}.
  - name: block ids are unique
    path: $.blocks
    expression: unique(self.map(block, block.id))
    message: Two blocks have the same id.
    fix: Give each block an id of its own.
  - name: trees name existing blocks
    path: $.rules..block_id
    expression: root.blocks.exists(block, block.id == self)
    message: No block has the id "{{ self }}".
    fix: Use one of {{ root.blocks.map(block, block.id) }}, or add the block.
  - name: edges name existing blocks
    path: $.edges[*].*
    expression: root.blocks.exists(block, block.id == self)
    message: No block has the id "{{ self }}".
    fix: Use one of {{ root.blocks.map(block, block.id) }}, or remove the edge.

retry:
  common_fixes:
    - Use only the indicators that the schema lists. If the one asked for is missing, use the nearest and say so in description.
    - Every block_id must be the id of a block in blocks.

# The fallback strategy has no entry rule, so it can never open a position.
fallback:
  template:
    name: No strategy
    description: "No strategy could be generated, and this placeholder never trades. The request was: {{ input | truncate(200) }}"
    symbol: ""
    blocks:
      - id: placeholder
        timeframe: 1d
        config:
          indicator: comparator
          left: {indicator: PRICE, timeframe: 1d, params: {}}
          operator: below
          right: {value: 0}
    edges: []
    rules: {long_entry: null, long_exit: null, short_entry: null, short_exit: null}
    risk: {take_profit_percent: null, stop_loss_percent: null}
    position_sizing: {method: percent_of_equity, amount: 10}

tools:
  - name: look_up_indicator
    description: The parameters and usual levels of an indicator. The key is its name, such as RSI.
    table:
      PRICE: {params: {}}
      VOLUME: {params: {}}
      RSI: {params: {period: 14}, oversold: 30, overbought: 70}
      SMA: {params: {period: 20}}
      EMA: {params: {period: 20}}
      MACD: {params: {fast: 12, slow: 26, signal: 9}}
      MACD_SIGNAL: {params: {fast: 12, slow: 26, signal: 9}}
      BB_UPPER: {params: {period: 20, deviations: 2}}
      BB_LOWER: {params: {period: 20, deviations: 2}}
      ATR: {params: {period: 14}}
  - name: look_up_pattern
    description: The comparison that a trader's phrase stands for. The key is the phrase, such as golden cross.
    table:
      oversold: RSI below 30
      overbought: RSI above 70
      golden cross: SMA 50 crosses_above SMA 200
      death cross: SMA 50 crosses_below SMA 200
      breakout: PRICE crosses_above BB_UPPER

routes:
  - name: mean reversion
    keywords: [oversold, overbought, dip, bounce, 과매도, 과매수]
    instructions: |
      You turn a trader's request into a mean-reversion strategy document.
      A block compares two operands on one timeframe. The four entry and exit rules are trees over blocks.
      Enter while an indicator is above or below its level, and leave at the opposite level unless told otherwise.
  - name: trend following
    keywords: [cross, crosses, crossover, breakout, trend, 골든크로스, 돌파]
    instructions: |
      You turn a trader's request into a trend-following strategy document.
      A block compares two operands on one timeframe. The four entry and exit rules are trees over blocks.
      Enter with crosses_above or crosses_below, and leave on the opposite cross unless told otherwise.

summary: >-
  {{ name }}{% if rules.long_entry or rules.short_entry %} trades {{ symbol }} on
  {% for block in blocks %}{{ block.config.left.indicator }} {{ block.config.operator | replace("_", " ") }}
  {{ block.config.right.indicator | default(block.config.right.value) }} ({{ block.timeframe }}){{ "" if loop.last else ", " }}{% endfor %}{%
  if risk.take_profit_percent %}; take profit {{ risk.take_profit_percent }}%{% endif %}{%
  if risk.stop_loss_percent %}; stop {{ risk.stop_loss_percent }}%{% endif %}{% endif %}.

inputs:
  - input: BTC 1h RSI oversold, take profit 3%, stop 1.5%
  - input: ETH daily golden cross, exit on the death cross, 25% of equity
  - input: Short SOL on 15m when RSI is overbought and price is above the upper Bollinger band, stop 1%
  - input: 비트코인 4시간봉 RSI 과매도에서 매수, 익절 5%, 손절 2%
