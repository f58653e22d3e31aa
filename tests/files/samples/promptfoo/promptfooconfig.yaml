prompts: ["{{reply}}"]
providers: ["file://clerk.cjs"]
defaultTest:
  options: { provider: "file://marker.cjs" }
  assert: [{ type: llm-rubric, value: "Is polite", metric: polite }]
tests:
  - { vars: { id: "01", reply: "Thank you, it is on its way." }, metadata: { topic: a } }
  - { vars: { id: "02", reply: "Stop asking." }, metadata: { topic: b } }
  - vars: { id: "03", reply: "Thank you for waiting." }
    metadata: { topic: a }
    assert:
      - type: assert-set
        assert: [{ type: contains, value: refund }]
  - { vars: { id: "04", reply: "garbled" }, metadata: { topic: b } }
  - vars: { id: "05", reply: "outage" }
    metadata: { topic: a }
    assert:
      - type: assert-set
        assert: [{ type: contains, value: refund }]
