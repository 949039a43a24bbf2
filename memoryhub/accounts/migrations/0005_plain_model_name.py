"""The model gets a plainer name. Its table keeps the one that it has."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_invitations")]

    operations = [
        migrations.AlterModelTable("Guess", "accounts_guess"),
        migrations.RenameModel("Guess", "FailedSignIn"),
    ]
