# A message has left Junk. bayesmilter ignores this if the folder is Trash, in any language.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];
if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "folder" "${1}"; }
pipe :copy "bayesmilter-spool" ["ham", "${user}", "${folder}"];
