package audit

import "github.com/kubectl-belay/belay/pkg/audit/internal/model"

type (
	// Report lists the Contexts by name, and the Findings. A finding about a whole file has no context.
	Report = model.Report
	// Context is the outcome for one context.
	Context = model.Context
	// Finding is one root cause. What follows from it is not listed again.
	Finding = model.Finding
	// Evidence is a fact behind a finding, such as a pin with its date.
	Evidence = model.Evidence
	// Code names a root cause. Codes are stable.
	Code = model.Code
	// Severity is SeverityError for whatever stops kubectl.
	Severity = model.Severity
	// Status sums up a context.
	Status = model.Status
	// Part is something of a context that ends.
	Part = model.Part
	// Expiries has the end of each Part, or zero where that is not known.
	Expiries = model.Expiries
)

// The root causes. docs/kubeconfig-audit.md gives each one's remedy.
const (
	FileInvalid        = model.FileInvalid
	FileSkipped        = model.FileSkipped
	FilePermissions    = model.FilePermissions
	ShadowedEntry      = model.ShadowedEntry
	NoCurrentContext   = model.NoCurrentContext
	StaleInstallDir    = model.StaleInstallDir
	DanglingReference  = model.DanglingReference
	BastionFailed      = model.BastionFailed
	Unreachable        = model.Unreachable
	TLSFailed          = model.TLSFailed
	ServersDiffer      = model.ServersDiffer
	CAMismatch         = model.CAMismatch
	CAMissing          = model.CAMissing
	CAInvalid          = model.CAInvalid
	CAExpired          = model.CAExpired
	CAExpiring         = model.CAExpiring
	NameMismatch       = model.NameMismatch
	ServerCertExpired  = model.ServerCertExpired
	ServerCertExpiring = model.ServerCertExpiring
	ClockSkew          = model.ClockSkew
	InsecureTLS        = model.InsecureTLS
	ClientCertRejected = model.ClientCertRejected
	ClientCertDropped  = model.ClientCertDropped
	ClientCertExpired  = model.ClientCertExpired
	ClientCertExpiring = model.ClientCertExpiring
	ClientCertInvalid  = model.ClientCertInvalid
	ClientKeyMismatch  = model.ClientKeyMismatch
	TokenRejected      = model.TokenRejected
	TokenExpired       = model.TokenExpired
	TokenExpiring      = model.TokenExpiring
	CredentialMissing  = model.CredentialMissing
	AccessDenied       = model.AccessDenied
	PluginUnusable     = model.PluginUnusable
	PluginFailed       = model.PluginFailed
	PluginNotRun       = model.PluginNotRun
)

// The severities.
const (
	SeverityError   = model.SeverityError
	SeverityWarning = model.SeverityWarning
)

// The statuses. StatusUnverified is only for a check that the audit chose not to make.
const (
	StatusOK         = model.StatusOK
	StatusWarning    = model.StatusWarning
	StatusUnverified = model.StatusUnverified
	StatusError      = model.StatusError
)

// The parts.
const (
	PartClientCertificate = model.PartClientCertificate
	PartToken             = model.PartToken
	PartServerCertificate = model.PartServerCertificate
	PartCA                = model.PartCA
)
