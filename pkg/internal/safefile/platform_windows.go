package safefile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// isBusy covers a file that another program has open, and one that is deleted but not yet closed.
func isBusy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

func linkCount(path string, _ fs.FileInfo) int {
	file, err := os.Open(path)
	if err != nil {
		return 1
	}
	defer file.Close()
	var info windows.ByHandleFileInformation
	if windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info) != nil {
		return 1
	}
	return int(info.NumberOfLinks)
}

// copyMetadata copies the access list, which is Windows' mode, and the owner where it may.
func copyMetadata(to *os.File, from string, _ fs.FileInfo) error {
	if !keepsAccessLists(to) {
		return nil
	}
	const wanted = windows.DACL_SECURITY_INFORMATION | windows.OWNER_SECURITY_INFORMATION
	descriptor, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, wanted)
	if err != nil {
		return err
	}
	if owner, _, err := descriptor.Owner(); err == nil {
		// Only an administrator can give a file away.
		_ = windows.SetNamedSecurityInfo(to.Name(), windows.SE_FILE_OBJECT,
			windows.OWNER_SECURITY_INFORMATION, owner, nil, nil, nil)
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

// keepsAccessLists is false on a volume such as FAT. In doubt it is true.
func keepsAccessLists(file *os.File) bool {
	var features uint32
	err := windows.GetVolumeInformationByHandle(windows.Handle(file.Fd()), nil, 0, nil, nil, &features, nil, 0)
	return err != nil || features&windows.FILE_PERSISTENT_ACLS != 0
}
