format: 1
endpoints:
  - name: azure
    base_url: https://team.openai.azure.com/openai/v1/
  - name: gpu-box
    base_url: http://gpu.example.test:8000/v1
    like: vllm
    key_variable: GPU_BOX_API_KEY
    api: responses
    token_parameter: max_completion_tokens
    json_mode: none
    strict: false
    tool_choice: required
    stream: false
    deadline: 30
    resends: 0
