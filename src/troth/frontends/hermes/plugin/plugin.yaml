name: troth
version: "1"
description: Local-first memory with review, and your confirmed rules applied to every tool call.
kind: standalone
provides_hooks: [pre_gateway_dispatch, pre_llm_call, post_api_request, pre_tool_call, post_tool_call]
