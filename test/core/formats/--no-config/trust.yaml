schema_version: 1
keys:
  - role: operator
    owner: operator
    public_key: d4pLWIMurr4uSIjEi8aEHiUej5at30S+KWJ8gUo7/UI=
  - role: operator
    owner: deputy
    public_key: ks7tJZ+/by7bW96VfthVSvD1RFhbLp5vHB5wENlzyYg=
  - role: runtime
    owner: runtime
    public_key: KDJL+vvWwgx5O4JqIOKwA3NZJETLD7f+1pXa3KBP0PY=
  - role: approver
    owner: approver
    public_key: bM+KamZzJ3zUsTCe0q2tYgLMKdVn2SU3uvFbuoDm23w=
  - role: adapter
    owner: base_adapter
    public_key: BitE1VImors2uiWS4Zs1IsAYSzTZ3XrISyb85oUZ6X4=
  - role: adapter
    owner: crane_adapter
    public_key: Tf4pXOdoDiEzCGxdf3TJ1aEKMOIHKV+NII43mkeJQn8=
