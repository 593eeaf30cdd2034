package timed

import (
	"testing"
	"time"
)

func TestCommandEndsAtItsLimit(t *testing.T) {
	if err := Command(time.Minute, "true").Run(); err != nil {
		t.Errorf("within the limit: %v", err)
	}
	if Command(50*time.Millisecond, "sleep", "20").Run() == nil {
		t.Error("the program outlived its limit")
	}
}
