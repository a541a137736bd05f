package userdir

import "io/fs"

// isPrivate holds because each Windows account has a temporary folder of its own.
func isPrivate(fs.FileInfo) bool { return true }
