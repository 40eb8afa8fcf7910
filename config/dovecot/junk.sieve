# Files flagged mail in Junk. junk.conf, or junk-2.4.conf, has Dovecot run this.
require ["fileinto", "mailbox"];
if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
