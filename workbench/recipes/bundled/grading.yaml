format: 1
name: grading
description: Grade an English learner's sentence, with feedback in Korean.

model:
  name: demo
  mode: json
  temperature: 0.3
  max_tokens: 600

prompt:
  instructions: |
    You grade one English sentence written by a Korean learner.
    Score grammar, vocabulary, naturalness and task (does it get its meaning across?).
    Write each feedback as one short sentence in Korean.
  examples:
    - input: She don't like apples.
      output:
        grammar_score: 14
        grammar_feedback: doesn't를 쓰세요.
        vocabulary_score: 22
        vocabulary_feedback: 알맞아요.
        naturalness_score: 18
        naturalness_feedback: 조금 어색해요.
        task_score: 23
        task_feedback: 뜻은 통해요.
        total_score: 77
        corrected_sentence: She doesn't like apples.
        overall_feedback: 동사만 고치세요.
    - input: I have lived in Seoul for three years.
      output:
        grammar_score: 25
        grammar_feedback: 정확해요.
        vocabulary_score: 23
        vocabulary_feedback: 좋아요.
        naturalness_score: 25
        naturalness_feedback: 자연스러워요.
        task_score: 25
        task_feedback: 분명해요.
        total_score: 98
        corrected_sentence: null
        overall_feedback: 잘했어요.
  prohibitions:
    - Do not write anything before or after the JSON.
    - Do not correct a sentence that has no mistake.

schema:
  type: object
  properties:
    grammar_score: {type: integer, minimum: 0, maximum: 25}
    grammar_feedback: {type: string}
    vocabulary_score: {type: integer, minimum: 0, maximum: 25}
    vocabulary_feedback: {type: string}
    naturalness_score: {type: integer, minimum: 0, maximum: 25}
    naturalness_feedback: {type: string}
    task_score: {type: integer, minimum: 0, maximum: 25}
    task_feedback: {type: string}
    total_score: {type: integer, minimum: 0, maximum: 100, description: The sum of the four scores.}
    corrected_sentence: {type: [string, "null"], description: Null if the sentence is already right.}
    overall_feedback: {type: string}
  required:
    - grammar_score
    - grammar_feedback
    - vocabulary_score
    - vocabulary_feedback
    - naturalness_score
    - naturalness_feedback
    - task_score
    - task_feedback
    - total_score
    - corrected_sentence
    - overall_feedback
  additionalProperties: false

checks:
  - name: total equals its parts
    path: $.total_score
    expression: total_score == grammar_score + vocabulary_score + naturalness_score + task_score
    message: >-
      total_score is {{ total_score }}, but the four scores add up to
      {{ grammar_score + vocabulary_score + naturalness_score + task_score }}.
    fix: Make total_score the sum of the four scores.

retry:
  attempts: 3
  common_fixes:
    - Each of the four scores is a whole number from 0 to 25.
    - Include all eleven keys. Use null for corrected_sentence if nothing needs correcting.

# The zeros are placeholders. The Korean text says: "Not graded." "Automatic grading failed; 0 is not
# a real score. Please submit again."
fallback:
  template:
    grammar_score: 0
    grammar_feedback: 채점하지 못했습니다.
    vocabulary_score: 0
    vocabulary_feedback: 채점하지 못했습니다.
    naturalness_score: 0
    naturalness_feedback: 채점하지 못했습니다.
    task_score: 0
    task_feedback: 채점하지 못했습니다.
    total_score: 0
    corrected_sentence: null
    overall_feedback: "자동 채점에 실패했습니다. 0점은 실제 점수가 아닙니다. 다시 제출해 주세요: {{ input | truncate(80) }}"

summary: >-
  {{ total_score }}/100.{% if corrected_sentence %} Corrected: {{ corrected_sentence }}{% endif %}

inputs:
  - input: I go to school yesterday.
  - input: My brother is more taller than me.
  - input: Could you tell me where the station is?
  - input: I am boring in this class.
  - input: She suggested me to take a rest.
