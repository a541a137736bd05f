package survey

import "math"

// descriptorLimit is none to speak of: a process may have millions of handles.
func descriptorLimit() int { return math.MaxInt32 }
