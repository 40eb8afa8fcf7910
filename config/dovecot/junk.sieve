# Files flagged mail in Junk. Name this script as `sieve_before` in Dovecot's plugin section, and
# compile it with sievec.
require ["fileinto", "mailbox"];
if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
