"""How many users are coming: daily, weekly and monthly active users, and newcomers."""
