---
breaking_changes:
  - >-
    Everything in pool comments is now written in format 3. Earlier releases cannot read it, and stop with an error
    rather than undercount. Update all gateways and pipelines together, then provision each policy again. All that
    earlier releases stored is still read.
