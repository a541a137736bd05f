package safefile

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func linkCount(fs.FileInfo) int { return 1 }

// copyMetadata copies the access list, which is Windows' mode.
func copyMetadata(to *os.File, from string, _ fs.FileInfo) error {
	descriptor, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	list, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	what := windows.SECURITY_INFORMATION(windows.DACL_SECURITY_INFORMATION)
	if control, _, err := descriptor.Control(); err == nil && control&windows.SE_DACL_PROTECTED != 0 {
		what |= windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	return windows.SetNamedSecurityInfo(to.Name(), windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
}
