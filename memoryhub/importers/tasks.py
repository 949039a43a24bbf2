from memoryhub.importers import uploads
from memoryhub.jobs.kinds import Lane, job_kind

job_kind("dry_run", label="Dry run", lane=Lane.DECISIONS)(uploads.dry_run)
job_kind("import", label="Import", lane=Lane.IMPORTS)(uploads.import_upload)
