# collector.pl evaluates this file, in the scope of its own variables, after its first failed write.
#
# tee and cat discard the bytes of a failed write. This program buffers them and
# retries, and meanwhile copies them to the same offsets of a sparse spill file,
# from which responses.sh reads the bytes past the end of the stream's file.
use strict;

my ($stream_path, $spill_path, $truncation_marker_path) = @ARGV;

my $MAX_PENDING_BYTES = 1 << 20;
my $MAX_TAIL_BYTES    = 64 << 10;
my $RETRY_SECONDS     = 0.05;
# The job blocks for 2 seconds before bytes are dropped. It cannot block for
# longer, because it may be the process that frees the space.
my $MAX_BLOCKING_RETRY_COUNT = 40;
my $ENOSPC = 28;
my $EDQUOT = 122;

# The stream consists of $stored_bytes in its file, $pending, any dropped bytes, and $tail.
my $tail = '';

my $dropped_bytes = 0;
my $first_drop_offset;
my $last_drop_offset = 0;

my $blocking_retry_count = 0;

my $spill_file;
my $spill_end_offset = 0;

sub is_disk_full { return $write_errno == $ENOSPC || $write_errno == $EDQUOT }

sub is_buffer_full { return length $pending >= $MAX_PENDING_BYTES }

sub wait_for_input {
    my $descriptors = '';
    vec($descriptors, fileno STDIN, 1) = 1;
    return select($descriptors, undef, undef, $RETRY_SECONDS) > 0;
}

sub buffer_chunk {
    my ($chunk) = @_;
    if (!is_buffer_full()) {
        $pending .= $chunk;
        return;
    }
    $tail .= $chunk;
    my $excess_bytes = length($tail) - $MAX_TAIL_BYTES;
    return if $excess_bytes <= 0;
    substr $tail, 0, $excess_bytes, '';
    $dropped_bytes += $excess_bytes;
    $last_drop_offset = $stored_bytes + length $pending;
    $first_drop_offset //= $last_drop_offset;
}

sub retry_write {
    write_pending();
    $blocking_retry_count = 0 if $pending eq '';
}

sub update_spill_file {
    $spill_end_offset = $stored_bytes if $spill_end_offset < $stored_bytes;
    if ($pending eq '') {
        unlink $spill_path if $spill_file;
        undef $spill_file;
        return;
    }
    return if !is_disk_full();
    if (!$spill_file) {
        open my $file, '>', $spill_path or return;
        $spill_file = $file;
    }
    sysseek $spill_file, $spill_end_offset, 0;
    $spill_end_offset += syswrite($spill_file, $pending, length $pending, $spill_end_offset - $stored_bytes) // 0;
}

# The record, FIRST_OFFSET:LAST_OFFSET:BYTES:ERRNO, covers all bytes that cannot
# be read now. Neither a short symlink nor a sparse marker needs a disk block.
sub record_loss {
    my $buffered_bytes = $stored_bytes + length($pending) + length($tail) - $spill_end_offset;
    my $first_offset   = $first_drop_offset // $spill_end_offset;
    my $last_offset    = $buffered_bytes ? $spill_end_offset : $last_drop_offset;
    my $record         = join ':', $first_offset, $last_offset, $dropped_bytes + $buffered_bytes, $write_errno;
    truncate $truncation_marker_path, 1;
    # A second record survives a command that frees space by deleting the store.
    my $needs_spill_record = is_disk_full() || -l "$spill_path.lost";
    for my $path ("$stream_path.lost", $needs_spill_record ? "$spill_path.lost" : ()) {
        next if readlink($path) eq $record;
        unlink $path if !(symlink($record, "$path.next") && rename("$path.next", $path));
    }
}

update_spill_file();
record_loss();

my $is_at_eof;
until ($is_at_eof) {
    if (is_buffer_full() && is_disk_full() && $blocking_retry_count < $MAX_BLOCKING_RETRY_COUNT) {
        $blocking_retry_count++;
        select undef, undef, undef, $RETRY_SECONDS;
    } elsif ($pending eq '' || wait_for_input()) {
        my $chunk = '';
        $is_at_eof = !sysread STDIN, $chunk, $CHUNK_BYTES;
        buffer_chunk($chunk);
    }
    retry_write();
    if (length $tail && ($is_at_eof || !is_buffer_full())) {
        $pending .= $tail;
        $tail = '';
        retry_write();
    }
    update_spill_file();
    record_loss();
}
