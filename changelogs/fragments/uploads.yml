minor_changes:
  - >-
    policy - ``private-media-gib`` gives an account a storage of its own for ISO images and templates, beneath the top-level
    ``private-media``. The gateway keeps uploads within that limit, and their owner can delete them. Usage has the key
    ``private_media_gib``.
  - gateway - uploads and downloads from a URL are logged with their name and size, as ``upload`` and ``download``.
breaking_changes:
  - >-
    gateway - a non-admin's upload to a shared storage is refused if its name is taken, as it replaced anyone's file. Give
    those who upload one name again and again ``private-media-gib``.
bugfixes:
  - gateway - an upload that the caller has no right to make gets 403 before its body is read, and no longer 502.
