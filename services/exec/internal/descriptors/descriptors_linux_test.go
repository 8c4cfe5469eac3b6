package descriptors

import "testing"

func TestHasFree_ComparesCountWithUnusedDescriptors(t *testing.T) {
	if !HasFree(ReservedCount) {
		t.Errorf("HasFree(%d) = false with a limit of %d", ReservedCount, GetLimit())
	}
	if HasFree(GetLimit() + 1) {
		t.Error("HasFree = true for a count above RLIMIT_NOFILE")
	}
}

func TestIsRangeUnused_DetectsOpenDescriptor(t *testing.T) {
	if isRangeUnused(0, 8) {
		t.Error("isRangeUnused = true for a range that contains stdout")
	}
}
