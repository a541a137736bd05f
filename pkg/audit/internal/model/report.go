// Package model holds the types that the audit's stages share, and that pkg/audit exports.
package model

import (
	"slices"
	"time"
)

// Code names a root cause. Codes are stable.
type Code string

// The root causes. docs/kubeconfig-audit.md gives each one's remedy.
const (
	FileInvalid        Code = "file-invalid"
	FileSkipped        Code = "file-skipped"
	FilePermissions    Code = "file-permissions"
	ShadowedEntry      Code = "shadowed-entry"
	NoCurrentContext   Code = "no-current-context"
	StaleInstallDir    Code = "stale-install-dir"
	DanglingReference  Code = "dangling-reference"
	BastionFailed      Code = "bastion-failed"
	Unreachable        Code = "unreachable"
	TLSFailed          Code = "tls-failed"
	ServersDiffer      Code = "servers-differ"
	CAMismatch         Code = "ca-mismatch"
	CAMissing          Code = "ca-missing"
	CAInvalid          Code = "ca-invalid"
	CAExpired          Code = "ca-expired"
	CAExpiring         Code = "ca-expiring"
	NameMismatch       Code = "name-mismatch"
	ServerCertExpired  Code = "server-cert-expired"
	ServerCertExpiring Code = "server-cert-expiring"
	ClockSkew          Code = "clock-skew"
	InsecureTLS        Code = "insecure-tls"
	ClientCertRejected Code = "client-cert-rejected"
	ClientCertDropped  Code = "client-cert-dropped"
	ClientCertExpired  Code = "client-cert-expired"
	ClientCertExpiring Code = "client-cert-expiring"
	ClientCertInvalid  Code = "client-cert-invalid"
	ClientKeyMismatch  Code = "client-key-mismatch"
	TokenRejected      Code = "token-rejected"
	TokenExpired       Code = "token-expired"
	TokenExpiring      Code = "token-expiring"     //nolint:gosec // a code, not a credential
	CredentialMissing  Code = "credential-missing" //nolint:gosec // a code, not a credential
	AccessDenied       Code = "access-denied"
	PluginUnusable     Code = "plugin-unusable"
	PluginFailed       Code = "plugin-failed"
	PluginNotRun       Code = "plugin-not-run"
)

// IsAboutExpiry is true of a certificate or a token that has ended, or soon will.
func (c Code) IsAboutExpiry() bool {
	return slices.Contains([]Code{
		CAExpired, CAExpiring, ServerCertExpired, ServerCertExpiring,
		ClientCertExpired, ClientCertExpiring, TokenExpired, TokenExpiring,
	}, c)
}

// Severity is SeverityError for whatever stops kubectl.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Status sums up a context.
type Status string

// The statuses. StatusUnverified is only for a check that the audit chose not to make.
const (
	StatusOK         Status = "ok"
	StatusWarning    Status = "warning"
	StatusUnverified Status = "unverified"
	StatusError      Status = "error"
)

// Report lists the contexts by name. A finding about a whole file has no context.
type Report struct {
	Contexts []Context `json:"contexts"`
	Findings []Finding `json:"findings"`
}

// Context is the outcome for one context.
type Context struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Server string `json:"server"`
	Status Status `json:"status"`
	// User is who the server takes the credential for, and Expires when that ends, where known.
	User    string    `json:"user,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Until is the earliest end of all that a working context needs, and LimitedBy says what ends then.
	Until     time.Time `json:"until,omitzero"`
	LimitedBy Part      `json:"limitedBy,omitempty"`
	// UndatedToken says that the context needs a token that does not tell its end, which may come before Until.
	UndatedToken bool     `json:"undatedToken,omitempty"`
	Expiries     Expiries `json:"expiries,omitzero"`
}

// Part is something of a context that ends. Each is named as its field of Expiries is in JSON.
type Part string

// The parts.
const (
	PartClientCertificate Part = "clientCertificate"
	PartToken             Part = "token"
	PartServerCertificate Part = "serverCertificate"
	PartCA                Part = "ca"
)

// Expiries has the end of each part, or zero where that is not known.
type Expiries struct {
	ClientCertificate time.Time `json:"clientCertificate,omitzero"`
	Token             time.Time `json:"token,omitzero"`
	ServerCertificate time.Time `json:"serverCertificate,omitzero"`
	CA                time.Time `json:"ca,omitzero"`
}

// Finding is one root cause. What follows from it is not listed again.
type Finding struct {
	Code     Code       `json:"code"`
	Severity Severity   `json:"severity"`
	Context  string     `json:"context"`
	File     string     `json:"file"`
	Line     int        `json:"line"`
	Message  string     `json:"message"`
	Evidence []Evidence `json:"evidence,omitempty"`
	Hint     string     `json:"hint"`
}

// Evidence is a fact behind a finding, such as a pin with its date.
type Evidence struct {
	Label string `json:"label"`
	Value string `json:"value"`
}
