# Appends one stream of a job from stdin to stdout, which is its file in the store.
#
# It is Perl because each job starts two collectors, and Python starts ten times slower. Loading strict.pm and compiling
# collector_retry.pl would nearly double the start-up time, so both are deferred until a write fails.

my $retry_source = shift;
# Otherwise `pkill -f` would match any word of this source.
$0 = 'azshelter-collector';

my $CHUNK_BYTES = 64 << 10;

my $stored_bytes = 0;
my $pending      = '';
my $write_errno  = 0;

sub write_pending {
    while (length $pending) {
        my $written_bytes = syswrite STDOUT, $pending;
        if (!$written_bytes) {
            $write_errno = $! + 0;
            return;
        }
        $stored_bytes += $written_bytes;
        substr $pending, 0, $written_bytes, '';
    }
}

while ($pending eq '') {
    sysread STDIN, $pending, $CHUNK_BYTES or exit;
    write_pending();
}
eval $retry_source;
die $@ if $@;
