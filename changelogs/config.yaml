---
title: userquota.core
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
keep_fragments: false
mention_ancestor: false
new_plugins_after_name: removed_features
notesdir: fragments
output:
  - file: CHANGELOG.md
    format: md
prelude_section_name: release_summary
prelude_section_title: Release Summary
use_fqcn: true
