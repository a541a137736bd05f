package console

// InForeground is always so: a console has no background jobs.
func InForeground() bool { return true }
