# A message has left Trash. If we had flagged it, that is a rescue from Junk by way of Trash.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];
if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "folder" "${1}"; }
if header :is "X-Spam-Flag" "YES" {
  pipe :copy "bayesmilter-spool" ["ham", "${user}", "${folder}"];
}
